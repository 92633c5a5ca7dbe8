/* The kernel's records, decoded. Pointers lead into the bytes that were decoded. */
#pragma once

#include "libbase/cursor.h"

enum record_kind {
	RECORD_OTHER,
	RECORD_SAMPLE,
	RECORD_MAP,    /* executable memory was mapped; unmapping is not reported */
	RECORD_COMM,   /* a thread was renamed */
	RECORD_EXEC,   /* precedes the new program's RECORD_MAPs */
	RECORD_FORK,   /* a new thread or process */
	RECORD_EXIT,   /* one thread ended */
	RECORD_CGROUP, /* a cgroup was created */
	RECORD_BPF,    /* a BPF program was loaded; or with `end` equal to `start`, unloaded */
	RECORD_ON_CPU, /* `away.task` runs again; if it is 0, such records were lost */
	RECORD_LOST,
	RECORD_THROTTLE,
	RECORD_DATA_MAP, /* non-executable memory was mapped */
	RECORD_SWITCH,	 /* this thread now runs on `cpu` */
	RECORD_SIGHTING, /* a poll has seen a thread, but has not read its stack */
	RECORD_POLLED,	 /* the poll that began at `time` has seen all threads */
	RECORD_PIECE,	 /* a part of the next sample's stack */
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
	STACK_SHED, /* the user stack was dropped because of load */
};

#define X86_REGISTERS UINT64_C(0xff01ff) /* all but the flags and the segment registers */
#define ARM64_REGISTERS UINT64_C(0x1ffffffff)

#if defined __x86_64__
#define SAMPLED_REGISTERS X86_REGISTERS
#elif defined __aarch64__
#define SAMPLED_REGISTERS ARM64_REGISTERS
#else
#define SAMPLED_REGISTERS UINT64_C(0)
#endif

#define NO_PID UINT32_MAX /* the task was already reaped, or the record names none */
#define NO_CPU UINT32_MAX

struct sample {
	uint64_t ip;
	uint64_t weight;
	uint64_t cgroup; /* its id, or 0 where the kernel does not say */
	enum cpu_mode mode;
	uint32_t cpu;
	uint32_t event;	     /* the position in the reader's list of events */
	struct cursor chain; /* 64-bit addresses and PERF_CONTEXT markers, innermost first */
	/* For a context switch: the thread that leaves, how many switches the sample stands for,
	 * and the mean time between them. */
	uint64_t task;
	uint32_t factor, interval;
	enum sample_stack stack;
	uint32_t abi;		 /* a PERF_SAMPLE_REGS_ABI value */
	struct cursor registers; /* the user registers */
	struct cursor copy;	 /* the user stack, from the stack pointer up */
	/* Further parts of stacks, each after its 64-bit address and size. At the address
	 * GOROUTINE_PLACE is a struct goroutine_place. */
	struct cursor pieces;
	uint64_t below;		/* the word below the stack pointer, or 0 */
	struct cursor language; /* a struct language_stack and its frames, or empty */
	struct cursor sighting; /* a struct sighting, if this is from a poll */
	/* For a memory access. Each is 0 if it is unknown. */
	uint64_t data, source, latency;
	/* For an Arm SPE record, which names no process, and perhaps no thread. */
	struct cursor packets;
	uint32_t labels; /* one bit for each label */
	bool is_in_ring; /* its bytes stay valid until the round of reading ends */
};

struct mapping {
	uint64_t start, end;
	uint64_t offset; /* the file offset of `start` */
	uint64_t device, inode;
	bool is_shared;
};

struct record {
	enum record_kind kind;
	uint32_t pid, tid;
	int64_t time;
	const char *text;     /* MAP, CGROUP: the path; COMM, EXEC, BPF: the name */
	const char *build_id; /* MAP: the build id in hex, if recorded; else NULL */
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
		struct {
			uint64_t address;
			struct cursor bytes;
		} piece;
	};
};
