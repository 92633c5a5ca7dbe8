/* Work of a known length for the programs that the tests profile. */
#pragma once

#include <time.h>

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
