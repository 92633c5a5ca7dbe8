/* The kernel's records, decoded. Pointers lead into the bytes that were decoded. */
#pragma once

#include "libbase/cursor.h"

enum record_kind {
	RECORD_OTHER,
	RECORD_SAMPLE,
	RECORD_MAP,    /* executable memory appeared; nothing reports its going */
	RECORD_COMM,   /* a thread was renamed */
	RECORD_EXEC,   /* precedes the new program's RECORD_MAPs */
	RECORD_FORK,   /* a new thread or process */
	RECORD_EXIT,   /* of one thread */
	RECORD_CGROUP, /* a cgroup was created */
	RECORD_BPF,    /* a BPF program was loaded; or with `end` equal to `start`, unloaded */
	RECORD_ON_CPU, /* `away.task` has a CPU again; with 0, some of these records were lost */
	RECORD_LOST,
	RECORD_THROTTLE,
	RECORD_DATA_MAP, /* other memory appeared */
	RECORD_SWITCH,	 /* this thread now runs on `cpu` */
};

enum cpu_mode {
	MODE_OTHER, /* a guest or the hypervisor */
	MODE_USER,
	MODE_KERNEL,
};

enum sample_stack {
	STACK_NOT_KEPT,
	STACK_CHAINED, /* by frame pointers */
	STACK_COPIED,
	STACK_SHED, /* its user part was given up */
};

#define X86_REGISTERS UINT64_C(0xff01ff) /* all but the flags and the segments */
#define ARM64_REGISTERS UINT64_C(0x1ffffffff)

#if defined __x86_64__
#define SAMPLED_REGISTERS X86_REGISTERS
#elif defined __aarch64__
#define SAMPLED_REGISTERS ARM64_REGISTERS
#else
#define SAMPLED_REGISTERS UINT64_C(0)
#endif

#define NO_PID UINT32_MAX /* of a task that was already reaped, or is not named */
#define NO_CPU UINT32_MAX

struct sample {
	uint64_t ip;
	uint64_t weight;
	uint64_t cgroup; /* its id, or 0 where the kernel does not say */
	enum cpu_mode mode;
	uint32_t cpu;
	uint32_t event;	     /* the position in the reader's list of events */
	struct cursor chain; /* 64-bit addresses and PERF_CONTEXT markers, innermost first */
	/* Of a switch: who leaves, how many like it this stands for, and their mean interval. */
	uint64_t task;
	uint32_t factor, interval;
	enum sample_stack stack;
	uint32_t abi;		 /* a PERF_SAMPLE_REGS_ABI value */
	struct cursor registers; /* of the user part */
	struct cursor copy;	 /* of the user stack, from its pointer up */
	/* Of an access to memory; each is 0 where it is not known. */
	uint64_t data, source, latency;
	/* Of an Arm SPE record, which names no process, and perhaps no thread. */
	struct cursor packets;
	uint32_t labels; /* as bits */
};

struct mapping {
	uint64_t start, end;
	uint64_t offset; /* of `start` in the file */
	uint64_t device, inode;
	bool is_shared;
};

struct record {
	enum record_kind kind;
	uint32_t pid, tid;
	int64_t time;
	const char *text; /* MAP and CGROUP: the path; COMM and EXEC: the thread's name; BPF: its
			     name */
	const char *build_id; /* of a MAP in a recording that has it, in hex; else NULL */
	union {
		struct sample sample;
		struct mapping mapping;
		struct {
			uint32_t pid, tid;
		} parent;
		uint64_t cgroup;
		uint64_t lost;
		uint32_t cpu;
		struct {
			uint64_t task;
			int64_t since;
		} away;
	};
};
