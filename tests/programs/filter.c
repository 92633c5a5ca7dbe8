/* Loads a long BPF program of the given name, prints "ready", reads a line, and runs it for 1 s. */
#include <linux/bpf.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#define LENGTH 4000

int main(int argc, char **argv)
{
	static struct bpf_insn code[LENGTH];
	static char packet[64];
	static union bpf_attr load;
	static union bpf_attr run;

	/* Each jump ends a block for an emulator, which samples only between blocks. */
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] = i % 100 ? (struct bpf_insn){ BPF_ALU64 | BPF_MUL | BPF_K, .imm = 3 + i }
				  : (struct bpf_insn){ BPF_JMP | BPF_JEQ | BPF_K, .off = 1,
						       .imm = 1 };
	code[0] = (struct bpf_insn){ BPF_LDX | BPF_MEM | BPF_W, .src_reg = BPF_REG_1 };
	code[LENGTH - 1].code = BPF_JMP | BPF_EXIT;
	load.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	load.insns = (uintptr_t)code;
	load.insn_cnt = LENGTH;
	load.license = (uintptr_t) "GPL";
	snprintf(load.prog_name, sizeof(load.prog_name), "%s", argv[argc - 1]);
	run.test.prog_fd = (uint32_t)syscall(SYS_bpf, BPF_PROG_LOAD, &load, sizeof(load));
	run.test.data_in = (uintptr_t)packet;
	run.test.data_size_in = sizeof(packet);
	run.test.repeat = 1000;
	puts("ready");
	fflush(stdout);
	getchar();
	for (double end = cpu_seconds() + 1; cpu_seconds() < end;) {
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &run, sizeof(run)) != 0)
			return 1;
	}
	return 0;
}
