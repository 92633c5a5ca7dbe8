/* Runs a fuzz target on the named files, without libFuzzer. */
#include <stdio.h>

#include "libbase/os/file.h"
#include "libcli/say.h"
#include "tests/fuzz/fuzz.h"

int main(int argc, char **argv)
{
	scoped(buf_release) struct buf input = { 0 };

	for (int i = 1; i < argc; i++) {
		if (say_error(file_read(AT_FDCWD, argv[i], 1 << 20, &input)))
			return 1;
		LLVMFuzzerTestOneInput(input.data, input.len);
	}
	printf("%d replayed\n", argc - 1);
	return 0;
}
