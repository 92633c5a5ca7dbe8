/* Nested inlined functions for nested.c and nested_other.c. */
#pragma once
extern volatile unsigned long total;

static inline __attribute__((always_inline)) void innermost(unsigned long number)
{
	total += number * number % 1000003;
}

static inline __attribute__((always_inline)) void middle(unsigned long count)
{
	for (unsigned long i = 0; i < count; i++)
		innermost(i); /* INNER CALL */
}

void elsewhere(unsigned long count);
