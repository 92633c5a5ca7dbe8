/* A small program for the quickstart to profile: it counts primes and sorts numbers. */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define COUNT 20000

static inline int divides(unsigned divisor, unsigned number)
{
	return number % divisor == 0;
}

__attribute__((noinline)) static unsigned count_primes(unsigned below)
{
	unsigned primes = 0;

	for (unsigned number = 2; number < below; number++) {
		unsigned divisor = 2;

		while (divisor * divisor <= number && !divides(divisor, number))
			divisor++;
		primes += divisor * divisor > number;
	}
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
