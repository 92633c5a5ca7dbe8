/* Reads the sampled process's memory. */
#pragma once

#include "events/bpf/kernel/structs.h"

#define LOWEST_ADDRESS 65536

/* Memory that cannot be read gives zeroes. */
static __always_inline bool read_user(void *to, __u64 address, __u64 size)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	return bpf_probe_read_user(to, (__u32)size, (const void *)address) == 0;
}

static __always_inline __u64 read_word(__u64 address)
{
	__u64 word;

	read_user(&word, address, sizeof(word));
	return word;
}

static __always_inline __u32 read_int(__u64 address)
{
	__u32 number;

	read_user(&number, address, sizeof(number));
	return number;
}

/* Limits a number in a way that the kernel's verifier can follow. */
static __always_inline __u64 at_most(__u64 number, __u64 limit)
{
	barrier_var(number);
	number = number > limit ? limit : number;
	barrier_var(number);
	return number;
}
