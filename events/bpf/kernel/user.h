/* Reads the sampled process's memory. */
#pragma once

#include "events/bpf/kernel/structs.h"

#define LOWEST_ADDRESS 65536

/* Limits a number in a way that the kernel's verifier can follow. */
static __always_inline __u64 at_most(__u64 number, __u64 limit)
{
	barrier_var(number);
	number = number > limit ? limit : number;
	barrier_var(number);
	return number;
}

#ifndef POLLS_THREADS

/* Memory that cannot be read gives zeroes. */
static __always_inline bool read_user(void *to, __u64 address, __u64 size)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	return bpf_probe_read_user(to, (__u32)size, (const void *)address) == 0;
}

/* Like read_user(), for callers that have the sampled thread at hand. */
static __always_inline bool read_task(struct task_struct *task, void *to, __u64 address, __u64 size)
{
	(void)task;
	return read_user(to, address, size);
}

/* Returns the size of the text with its end, or a negative number. */
static __always_inline long read_user_text(void *to, __u64 address, __u32 most)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	return bpf_probe_read_user_str(to, most, (const void *)address);
}

/* The sampled thread's process id in the upper half, and its own id in the lower. */
static __always_inline __u64 sampled_ids(void)
{
	return bpf_get_current_pid_tgid();
}

#else /* The sampled thread is not the current one, and reading its memory may sleep. */

#define SMALLEST_PAGE 4096

/* These need Linux 6.2. Only the walker uses them. */
struct task_struct *bpf_task_from_pid(int pid) __ksym;
void bpf_task_release(struct task_struct *task) __ksym;

__u64 polled_ids; /* the program sets it for each thread */

static __always_inline bool read_task(struct task_struct *task, void *to, __u64 address, __u64 size)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	return bpf_copy_from_user_task(to, (__u32)size, (const void *)address, task, 0) == 0;
}

static __always_inline bool read_user(void *to, __u64 address, __u64 size)
{
	struct task_struct *task = bpf_task_from_pid((int)polled_ids);

	if (!task) /* this fails, and fills in the zeroes */
		return bpf_probe_read_kernel(to, (__u32)size, NULL) == 0;
	bool is_read = read_task(task, to, address, size);

	bpf_task_release(task);
	return is_read;
}

static __always_inline long read_user_text(void *to, __u64 address, __u32 most)
{
	__u64 in_page = SMALLEST_PAGE - address % SMALLEST_PAGE;

	if (!read_user(to, address, most) && !read_user(to, address, at_most(in_page, most)))
		return -1;
	return bpf_probe_read_kernel_str(to, most, to);
}

static __always_inline __u64 sampled_ids(void)
{
	return polled_ids;
}

#endif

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
