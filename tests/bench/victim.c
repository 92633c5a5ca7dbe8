/* victim cpu|memory: for each line of input, does a fixed amount of work and prints its seconds. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define CELLS (UINT32_C(1) << 26) /* 256 MB, far beyond the caches */

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

int main(int argc, char **argv)
{
	uint32_t *next =
		argc > 1 && strcmp(argv[1], "memory") == 0 ? malloc(CELLS * sizeof(*next)) : NULL;
	uint32_t at = 1;
	char line[16];

	for (uint32_t i = 0; next && i < CELLS; i++)
		next[i] = (i * 1664525 + 1013904223) % CELLS; /* one cycle through all cells */
	while (fgets(line, sizeof(line), stdin)) {
		double begun = now();

		for (int i = 0; next && i < 2000000; i++)
			at = next[at];
		for (int i = 0; !next && i < 150000000; i++)
			at = (at ^ at >> 7) * 2654435761U + 1;
		printf("%f %u\n", now() - begun, at);
		fflush(stdout);
	}
	free(next);
	return 0;
}
