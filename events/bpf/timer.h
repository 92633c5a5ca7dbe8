/* What the BPF program of the timer shares with the sampler. Both include this file. */
#pragma once

#include <linux/types.h>

/* Each CPU has one output for each size of stack copy, from the smallest to the full size, then
 * one for the pieces of stacks, and last one without a copy. */
#define COPY_SIZES 5
#define OUTPUT_OF_PIECES COPY_SIZES
#define OUTPUT_WITHOUT_COPY (COPY_SIZES + 1)
#define OUTPUTS_PER_CPU (COPY_SIZES + 2)

/* Each size is half of the next. */
static inline __u32 copy_size(__u32 full, __u32 number)
{
	return ((full >> (COPY_SIZES - 1 - number)) + 7) / 8 * 8;
}

/* One for each CPU, in a cache line of its own. */
struct timer_cpu {
	/* The program writes these. */
	__u64 runs;
	__u64 written;	   /* about how many bytes it has put into the ring of stacks */
	__u64 new_file_at; /* when a sample last fell in a file that it had not seen lately */

	__u32 largest; /* of one sample, with its pieces; the sampler resets it */

	/* The sampler writes these. */
	__u32 full_copy;
	__u64 wake_at;	    /* the value of `written` at which the sampler wants to be woken */
	__u64 pieces_until; /* the value from which the ring has no room to spare */
	__u32 most_stack;   /* with the pieces; 0 if the process's memory must not be read */
	__u32 skips_idle, wakes_for_files;
	__u32 unused[2];
};
