/* What our BPF programs write into the raw part of a sample. Both the programs and the decoder
 * include this file. */
#pragma once

#include <linux/types.h>

enum payload_tag {
	PAYLOAD_NONE,	 /* nothing follows the tag */
	PAYLOAD_OFF_CPU, /* a thread leaves its CPU; the sample has its stack */
	PAYLOAD_ON_CPU,	 /* a thread with such a sample runs again */
	PAYLOAD_TIMER,
};

/* The payload is sent from `tag` on. The kernel puts a 32-bit size before that, so no padding is
 * needed. The payload of a sample may be followed by a struct language_stack. */
struct payload {
	__u32 not_sent;
	__u32 tag;
	__u64 task; /* the kernel's address for the thread */
	union {
		struct {
			__u32 factor;	/* how many switches the sample stands for */
			__u32 interval; /* the mean time between the thread's switches */
		} off_cpu;
		__u64 since; /* for PAYLOAD_ON_CPU: when the thread left */
	};
};

#define PAYLOAD_SIZE (sizeof(struct payload) - sizeof(__u32))
