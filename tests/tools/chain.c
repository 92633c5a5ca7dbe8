/* strip-chain KALLSYMS breakpoint|timer IP ADDRESS...: prints what is left of a sample's address
 * and call chain without the profiler's own frames. Addresses with the top bit are the kernel's. */
#include <linux/perf_event.h>
#include <stdio.h>

#include "daemon/collect/strip_frames.h"
#include "libimage/running/kernel.h"

int main(int argc, char **argv)
{
	scoped(strip_frames_release) struct strip_frames path = { 0 };
	scoped(buf_release) struct buf chain = { 0 };
	uint64_t context = 0;

	if (argc < 5)
		return 2;
	kernel_read_functions(argv[1], is_profiler_frame, &path.functions);
	for (int i = 4; i < argc; i++) {
		uint64_t address = strtoull(argv[i], NULL, 16);
		uint64_t its = (uint64_t)(address >> 63 ? PERF_CONTEXT_KERNEL : PERF_CONTEXT_USER);

		if (its != context)
			buf_put(&chain, &its, sizeof(its));
		context = its;
		buf_put(&chain, &address, sizeof(address));
	}
	struct sample sample = { .ip = strtoull(argv[3], NULL, 16), .chain = cursor_of(&chain) };

	sample.mode = sample.ip >> 63 ? MODE_KERNEL : MODE_USER;
	strip_profiler_frames(&path, streq(argv[2], "timer") ? EVENT_TIMER : EVENT_BREAKPOINT,
			      &sample);
	printf("%s %" PRIx64, sample.mode == MODE_USER ? "user" : "kernel", sample.ip);
	while (cursor_left(&sample.chain)) {
		uint64_t address = cursor_u64(&sample.chain);

		if (address < (uint64_t)PERF_CONTEXT_MAX)
			printf(" %" PRIx64, address);
	}
	return puts("") < 0;
}
