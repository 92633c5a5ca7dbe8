/* depths main|thread BYTES SECONDS [untouched]: works for that long in all, at 64 depths of the
 * stack that are spread evenly up to BYTES. */
#include <alloca.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "../burn.h"

#define STEPS 64

static size_t deepest;
static double seconds;
static int is_touched;

static __attribute__((noinline)) void spin(void)
{
	for (volatile unsigned i = 0; i < 100000; i++)
		continue;
}

static __attribute__((noinline)) void work_below(size_t bytes, double until)
{
	explicit_bzero(alloca(bytes), is_touched ? bytes : 1);
	do
		spin();
	while (cpu_seconds() < until);
}

static __attribute__((noinline)) void *sweep(void *result)
{
	double start = cpu_seconds();

	for (unsigned step = 1; step <= STEPS; step++)
		work_below(deepest * step / STEPS, start + seconds * step / STEPS);
	return result;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc < 4)
		return 2;
	is_touched = argc == 4;
	deepest = strtoul(argv[2], NULL, 10);
	seconds = strtod(argv[3], NULL);
	if (strcmp(argv[1], "main") == 0)
		return sweep(NULL) != NULL;
	return pthread_create(&thread, NULL, sweep, NULL) || pthread_join(thread, NULL);
}
