#include "events/sampler/bpf.h"

#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static int call(enum bpf_cmd command, union bpf_attr *attr)
{
	return (int)syscall(SYS_bpf, command, attr, sizeof(*attr));
}

/* The kernel refuses stray bytes in the members that a command does not use. */
#define ATTR(name)           \
	union bpf_attr name; \
	memset(&(name), 0, sizeof(name))

int bpf_new_map(enum bpf_map_type type, uint32_t key_size, uint32_t value_size, uint32_t entries)
{
	ATTR(attr);
	attr.map_type = type;
	attr.key_size = key_size;
	attr.value_size = value_size;
	attr.max_entries = entries;
	return call(BPF_MAP_CREATE, &attr);
}

int bpf_new_program(enum bpf_prog_type type, const char *name, const struct bpf_insn *code,
		    size_t count)
{
	ATTR(attr);
	attr.prog_type = type;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = (uint32_t)count;
	attr.license = (uintptr_t) "GPL";
	snprintf(attr.prog_name, sizeof(attr.prog_name), "%s", name);
	return call(BPF_PROG_LOAD, &attr);
}

int bpf_attach_to_tracepoint(int program, const char *tracepoint)
{
	ATTR(attr);
	attr.raw_tracepoint.name = (uintptr_t)tracepoint;
	attr.raw_tracepoint.prog_fd = (uint32_t)program;
	return call(BPF_RAW_TRACEPOINT_OPEN, &attr);
}

int bpf_set(int map, uint32_t key, const void *value)
{
	ATTR(attr);
	attr.map_fd = (uint32_t)map;
	attr.key = (uintptr_t)&key;
	attr.value = (uintptr_t)value;
	return call(BPF_MAP_UPDATE_ELEM, &attr);
}
