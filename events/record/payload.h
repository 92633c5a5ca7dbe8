/* What our BPF programs write into the raw part of a sample. Both the programs and the decoder
 * include this file. */
#pragma once

#include <linux/types.h>

enum payload_tag {
	PAYLOAD_NONE,	 /* nothing follows the tag */
	PAYLOAD_OFF_CPU, /* a thread leaves its CPU; the sample has its stack */
	PAYLOAD_ON_CPU,	 /* a thread with such a sample runs again */
	PAYLOAD_TIMER,
	PAYLOAD_STACK, /* a struct stack_piece, for the next sample in its ring */
};

/* The `factor` of a switch has its enum wait_kind plus one in the bits from here up, or 0. */
#define KIND_IN_FACTOR 24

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
		__u64 below; /* for PAYLOAD_TIMER: the word below the stack pointer, or 0 */
		__u64 since; /* for PAYLOAD_ON_CPU: when the thread left */
	};
};

#define PAYLOAD_SIZE (sizeof(struct payload) - sizeof(__u32))

#define PIECE_SIZE 4096
#define GOROUTINE_PLACE 0 /* as a piece's address */

/* A part of a stack, within one page. It too is sent from `tag` on. */
struct stack_piece {
	__u32 not_sent;
	__u32 tag;
	__u64 address;
	__u8 bytes[PIECE_SIZE];
};

#define PIECE_HEAD (sizeof(__u32) + sizeof(__u64))

/* Where a goroutine stopped, while its thread works for it on a stack of its own. It is all zeroes
 * if the thread works for none. */
struct goroutine_place {
	__u64 pc, sp, link;
};
