/* What one poll learns of one thread. Both the BPF program and the daemon include this file. */
#pragma once

#include <linux/types.h>

#include "libbase/wait_kind.h"

#define NOT_WAITING WAIT_KINDS /* as a kind: the thread is on a CPU */
#define REGISTER_WORDS 34      /* room for the start of the kernel's struct pt_regs */
/* A thread that has been idle for this many nanoseconds is parked, and its stack is not read. */
#define PARKED_AFTER 60000000000LL

enum stack_state {
	STACK_UNREAD,
	STACK_READ,
	STACK_TORN, /* it could not be copied in one piece, so only the registers hold */
};

/* Stacks are rationed in groups, so that the many idle threads do not crowd out the few others. */
enum ration {
	RATION_IDLE,	/* it is idle, at the depth of stack at which it mostly is */
	RATION_UNUSUAL, /* it looks idle at another depth, as it does at a runtime's own lock */
	RATION_HELD_UP, /* it waits for a lock, the disk or the kernel */
	RATION_QUEUED,	/* it waits for a CPU */
	RATIONS
};

struct sighting {
	__u32 size; /* with its stack, if it has one; a multiple of 8 */
	__u32 pid, tid;
	__u8 kind;   /* an enum wait_kind, or NOT_WAITING */
	__u8 stack;  /* an enum stack_state. Unless it is unread, a struct sighted_stack follows */
	__u8 ration; /* an enum ration, unless it is on a CPU */
	__u8 is_parked : 1;
	__u8 is_active : 1;	   /* it works, is held up, or often wakes */
	__u32 sleeps, preemptions; /* how often it has left its CPU */
	__s64 time, born_at;
	__s64 ran, queued; /* the kernel's sums of its time on a CPU, and waiting for one */
	__u64 cgroup;
	/* How long a thread in its state goes without a look at its stack, on average; or 0 if that
	 * is unknown. */
	__s64 look_interval;
};

/* The parts follow, in the order of their sizes here. Each size is a multiple of 8. */
struct sighted_stack {
	__u64 registers[REGISTER_WORDS];
	__u32 copy_size, pieces_size, chain_size, language_size; /* as in a struct sample */
};
