/* bpf_user SECONDS: reads a BPF map of its own for that long. While the kernel copies the value, it
 * runs no tracing program on that CPU. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "../burn.h"

int main(int argc, char **argv)
{
	static char value[16384];
	static union bpf_attr map = { .map_type = BPF_MAP_TYPE_ARRAY,
				      .key_size = sizeof(uint32_t),
				      .value_size = sizeof(value),
				      .max_entries = 1 };
	static union bpf_attr lookup;
	static const uint32_t key;

	if (argc != 2)
		return 2;
	lookup.map_fd = (uint32_t)syscall(SYS_bpf, BPF_MAP_CREATE, &map, sizeof(map));
	lookup.key = (uintptr_t)&key;
	lookup.value = (uintptr_t)value;
	while (cpu_seconds() < strtod(argv[1], NULL)) {
		for (int i = 0; i < 1000; i++) {
			if (syscall(SYS_bpf, BPF_MAP_LOOKUP_ELEM, &lookup, sizeof(lookup)) != 0)
				return 1;
		}
	}
	return 0;
}
