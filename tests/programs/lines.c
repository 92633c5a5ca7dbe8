/* For the stepper: runs code that is inlined from a header, and a few calls. */
#include <stdlib.h>
#include <unistd.h>

#include "inlined.h"

static volatile unsigned long sink;

__attribute__((noinline)) void helper(void)
{
	sink += (unsigned long)getpid();
}

__attribute__((noinline)) void crunch(void) /* FIRST */
{
	for (int i = 0; i < 8; i++)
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
	crunch();
	return 0;
}
