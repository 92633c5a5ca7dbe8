#include "libimage/running/bpf.h"

#include <linux/bpf.h>
#include <stdio.h>
#include <sys/syscall.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define MAX_FUNCTIONS 257 /* in one program */

struct program {
	struct bpf_prog_info info;
	uint64_t starts[MAX_FUNCTIONS];
	uint32_t sizes[MAX_FUNCTIONS];
	uint8_t tags[MAX_FUNCTIONS][BPF_TAG_SIZE];
};

static int call(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

static bool describe(uint32_t id, struct program *out)
{
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	attr.prog_id = id;
	scoped(fd_close) int fd = call(BPF_PROG_GET_FD_BY_ID, &attr);

	memset(out, 0, sizeof(*out));
	out->info.nr_jited_ksyms = out->info.nr_jited_func_lens = out->info.nr_prog_tags =
		MAX_FUNCTIONS;
	out->info.jited_ksyms = (uintptr_t)out->starts;
	out->info.jited_func_lens = (uintptr_t)out->sizes;
	out->info.prog_tags = (uintptr_t)out->tags;
	attr.info.bpf_fd = (uint32_t)fd;
	attr.info.info_len = sizeof(out->info);
	attr.info.info = (uintptr_t)&out->info;
	return fd >= 0 && call(BPF_OBJ_GET_INFO_BY_FD, &attr) == 0;
}

void bpf_each_function(void (*visit)(void *context, const struct bpf_function *function),
		       void *context)
{
	int64_t suspended = clock_ns(CLOCK_BOOTTIME) - clock_monotonic();
	struct program program;
	union bpf_attr attr;

	memset(&attr, 0, sizeof(attr));
	for (; call(BPF_PROG_GET_NEXT_ID, &attr) == 0; attr.start_id = attr.next_id) {
		if (!describe(attr.next_id, &program))
			continue;
		for (size_t i = 0;
		     i < MIN(program.info.nr_jited_ksyms, MAX_FUNCTIONS) && program.starts[i];
		     i++) {
			struct bpf_function function = { .start = program.starts[i],
							 .size = program.sizes[i] };
			/* Only the first function has the program's name. The rest are its
			 * subprograms. */
			const char *name = i == 0 ? program.info.name : "";
			char tag[2 * BPF_TAG_SIZE + 1];

			function.loaded_at = (int64_t)program.info.load_time - suspended;
			text_hex(program.tags[i], BPF_TAG_SIZE, tag);
			snprintf(function.name, sizeof(function.name), "bpf_prog_%s%s%.15s", tag,
				 *name ? "_" : "", name);
			visit(context, &function);
		}
	}
}
