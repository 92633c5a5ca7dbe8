/* A small program for the quickstart to profile: it counts primes and sorts numbers. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define COUNT 20000

/* Many processors take the interrupt after the division, so the test shares its line. */
static inline int is_prime(unsigned number)
{
	unsigned divisor = 2;

	while (divisor * divisor <= number && number % divisor != 0)
		divisor++;
	return divisor * divisor > number;
}

__attribute__((noinline)) static unsigned count_primes(unsigned below)
{
	unsigned primes = 0;

	for (unsigned number = 2; number < below; number++)
		primes += (unsigned)is_prime(number);
	return primes;
}

static int compare(const void *left, const void *right)
{
	unsigned a = *(const unsigned *)left;
	unsigned b = *(const unsigned *)right;

	return (a > b) - (a < b);
}

__attribute__((noinline)) static unsigned median(unsigned seed)
{
	static unsigned numbers[COUNT];

	for (unsigned i = 0; i < COUNT; i++)
		numbers[i] = seed = seed * 1664525 + 1013904223;
	qsort(numbers, COUNT, sizeof(*numbers), compare);
	return numbers[COUNT / 2];
}

int main(void)
{
	unsigned result = 0;

	while (clock() < 3 * CLOCKS_PER_SEC)
		result += median(count_primes(100000 + result % 2));
	printf("demo: done, with %u\n", result);
	return 0;
}
