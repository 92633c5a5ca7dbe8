/* The maps that all programs with the walker share. They outlive a change of samplers. */
#pragma once

#include "events/bpf/kernel/structs.h"

#include "events/bpf/walker/shared.h"

#define MAX_FAMILIES 2048
#define MAX_HINTS 256
#define THREAD_SLOTS 4096
#define SENT_SLOTS 16384
#define LONG_TABLE_SLOTS 8192

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walker_settings);
} settings SEC(".maps");

struct {
	__uint(type, BPF_MAP_TYPE_HASH);
	__uint(max_entries, MAX_RUNTIMES);
	__type(key, __u64);
	__type(value, struct runtime_table);
} runtimes SEC(".maps");

/* By pid: an address in the code of that process's interpreter. */
struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_HINTS);
	__type(key, __u32);
	__type(value, __u64);
} hints SEC(".maps");

struct family {
	__u64 runtime, bias;
	__u64 second, may_send; /* the bytes of definitions that are left for that second */
	__u64 pid;
};

struct {
	__uint(type, BPF_MAP_TYPE_LRU_HASH);
	__uint(max_entries, MAX_FAMILIES);
	__type(key, __u64);
	__type(value, struct family);
} families SEC(".maps");

/* By tid: where the interpreter's state for that thread was last found. It is checked at each use.
 */
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, THREAD_SLOTS);
	__type(key, __u32);
	__type(value, __u64);
} thread_states SEC(".maps");

/* The two functions with this remainder that were defined last, each with the time. */
struct sent {
	__u64 newer, older;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, SENT_SLOTS);
	__type(key, __u32);
	__type(value, struct sent);
} sent SEC(".maps");

/* The key of a function with a long table of lines, by a hash of where one process has that table.
 * Two CPUs may write to a slot at once, so `check` is that hash XOR the key. */
struct long_table {
	__u64 key, check;
};

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, LONG_TABLE_SLOTS);
	__type(key, __u32);
	__type(value, struct long_table);
} long_tables SEC(".maps");

/* The loader sets its size. */
struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} definitions SEC(".maps");
