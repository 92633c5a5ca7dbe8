/* Spends its time in code that is inlined from a header, and a little in calls. */
#include <stdlib.h>
#include <unistd.h>

#include "burn.h"
#include "inlined.h"

static volatile unsigned long sink;

__attribute__((noinline)) void helper(void)
{
	sink += (unsigned long)getpid();
}

__attribute__((noinline)) void crunch(void) /* FIRST */
{
	for (int i = 0; i < 2000; i++)
		sink = scramble(sink + 1); /* CALL */
	helper();
}

/* Nothing calls this, and it lies far from the hot lines. */
int cold(int number)
{
	return number * 3; /* COLD */
}

int main(void)
{
	while (cpu_seconds() < 0.4)
		crunch();
	return 0;
}
