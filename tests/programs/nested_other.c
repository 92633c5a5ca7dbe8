/* The second file of nested.c. */
#include "nested.h"

__attribute__((noinline)) static void work(unsigned long count)
{
	middle(count);
}

void elsewhere(unsigned long count)
{
	work(count);
	total++;
}
