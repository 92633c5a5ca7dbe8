/* What the daemon tells the walker of interpreters. Both include this file. */
#pragma once

#include "events/bpf/walker/layouts.h"
#include "events/record/language_stack.h"

#define MAX_RUNTIMES 256

/* A JVM's table is read from one of its processes, so it serves only for that process's user. */
static inline __u64 runtime_key_for_user(__u64 key, __u32 uid, __u64 secret)
{
	return (key + secret) ^ (uid + 1ULL) * 0x9e3779b97f4a7c15U;
}

#define ROOTS 3

/* One interpreter's binary. Its addresses are those at link time. */
struct runtime_table {
	__u32 language;
	__u32 minor_version; /* for Java, as in the old numbers: 17 is 1.17 */
	__u64 text_address, text_offset, text_size; /* of its first executable segment */
	/* The variables from which the frames are found. The second is Python's type of code
	 * objects, or the stack of a Perl without threads. The layouts name those of Java and V8.
	 */
	__u64 roots[ROOTS];
	/* A bit for each root that is given by its slot in the global offset table, because the
	 * program may have moved the variable. */
	__u64 indirect_roots;
	union layout layout;
};

struct walker_settings {
	__u64 seed;
	__u64 hinted_at;     /* when the last hint was given */
	__u32 languages;     /* a bit for each that is wanted and has a known runtime */
	__u32 pid_namespace; /* the inode of the one in which all pids count */
	__u32 ancestor; /* if not 0, only this process, its descendants and hinted ones are read */
	__u32 page_size;
};
