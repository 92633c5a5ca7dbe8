/* Work of a known length for the programs that the tests profile. */
#pragma once

#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static inline double cpu_seconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Defines a function that uses about `seconds` of CPU, and gives what it really used. The loop is
 * part of the macro, so all of it lies on the line where the macro is used. */
#define BURNER(name)                                                   \
	__attribute__((noinline)) double name(double seconds)          \
	{                                                              \
		double start = cpu_seconds();                          \
		do {                                                   \
			for (volatile unsigned i = 0; i < 500000; i++) \
				continue;                              \
		} while (cpu_seconds() - start < seconds);             \
		return cpu_seconds() - start;                          \
	}

/* Defines a function that takes a page fault for each page that it is given, and no other. */
#define TOUCHER(name)                                                                    \
	__attribute__((noinline)) void name(volatile char *memory, long size, long page) \
	{                                                                                \
		for (long at = 0; at < size; at += page)                                 \
			memory[at] = 1;                                                  \
	}

typedef void toucher_function(volatile char *memory, long size, long page);

/* Has such a function take exactly `count` faults. */
static inline void touch_pages(toucher_function *function, long count)
{
	long page = sysconf(_SC_PAGESIZE);
	size_t size = (size_t)(count * page);
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	/* Fetching its code must not be one of them. */
	(void)((volatile char *)function)[0];
	(void)((volatile char *)function)[63];
	function(memory, count * page, page);
	munmap(memory, size);
}
