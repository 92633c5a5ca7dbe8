/* With nested_other.c: inlining two deep, a cold part, and two static functions of one name, of
 * which this file's takes three quarters of the time. */
#include "nested.h"

#include <stdlib.h>
#include <time.h>

volatile unsigned long total;

__attribute__((noinline)) static void work(unsigned long count)
{
	middle(count); /* OUTER CALL */
}

__attribute__((cold, noinline)) void complain(void)
{
	total++;
}

__attribute__((noinline)) void check(unsigned long count)
{
	if (count > total) {
		complain();
		middle(count);
		complain();
	}
	total--;
}

int main(int argc, char **argv)
{
	unsigned long count = 100000 * (unsigned long)argc;

	if (argc > 1)
		check(strtoul(argv[1], NULL, 10));
	/* By the clock: on some processors, equal loops differ threefold with their alignment. */
	for (clock_t end = clock() + CLOCKS_PER_SEC * 3 / 20; argc == 1 && clock() < end;)
		work(count + total % 2);
	for (clock_t end = clock() + CLOCKS_PER_SEC / 20; argc == 1 && clock() < end;)
		elsewhere(count);
	return 0;
}
