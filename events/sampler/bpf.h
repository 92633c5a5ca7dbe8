/* Small BPF programs, written as instructions. They need no compiler, BTF or tracefs. */
#pragma once

#include <linux/bpf.h>

#include "libbase/util.h"

#define BPF_INSN(code, to, from, offset, value) \
	{                                       \
		code, to, from, offset, value   \
	}
#define BPF_OP_REG(op, to, from) BPF_INSN(BPF_ALU64 | (op) | BPF_X, to, from, 0, 0)
#define BPF_OP_VALUE(op, to, value) BPF_INSN(BPF_ALU64 | (op), to, 0, 0, value)
#define BPF_LOAD(to, base, offset) BPF_INSN(BPF_LDX | BPF_MEM | BPF_DW, to, base, offset, 0)
#define BPF_STORE(base, offset, from) BPF_INSN(BPF_STX | BPF_MEM | BPF_DW, base, from, offset, 0)
#define BPF_STORE_VALUE(base, offset, value) \
	BPF_INSN(BPF_ST | BPF_MEM | BPF_DW, base, 0, offset, value)
#define BPF_HELPER(name) BPF_INSN(BPF_JMP | BPF_CALL, 0, 0, 0, BPF_FUNC_##name)
/* Steps over so many instructions if the register compares so with the value. */
#define BPF_SKIP_IF(op, reg, value, count) BPF_INSN(BPF_JMP | (op), reg, 0, count, value)
/* Each of these is two instructions. */
#define BPF_MAP(to, fd) BPF_INSN(BPF_DW, to, BPF_PSEUDO_MAP_FD, 0, fd), BPF_INSN(0, 0, 0, 0, 0)
#define BPF_ON_STACK(to, offset) \
	BPF_OP_REG(BPF_MOV, to, BPF_REG_10), BPF_OP_VALUE(BPF_ADD, to, offset)
#define BPF_RETURN(value) \
	BPF_OP_VALUE(BPF_MOV, BPF_REG_0, value), BPF_INSN(BPF_JMP | BPF_EXIT, 0, 0, 0, 0)

/* Each gives a descriptor, or -1 with errno set. */
int bpf_new_map(enum bpf_map_type type, uint32_t key_size, uint32_t value_size, uint32_t entries);
int bpf_new_program(enum bpf_prog_type type, const char *name, const struct bpf_insn *code,
		    size_t count);
int bpf_attach_to_tracepoint(int program, const char *tracepoint);
/* Gives 0, or -1 with errno set. */
int bpf_set(int map, uint32_t key, const void *value);
