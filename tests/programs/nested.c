/* With nested_other.c: inlining two deep, a cold part, and two static functions of one name, of
 * which this file's takes three quarters of the steps. */
#include "nested.h"

#include <limits.h>
#include <stdlib.h>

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
	unsigned long count = 20 * (unsigned long)argc;

	if (argc > 1)
		check(strtoul(argv[1], NULL, 10));
	for (int i = 0; i < 3; i++)
		work(count + total / ULONG_MAX);
	elsewhere(count);
	return 0;
}
