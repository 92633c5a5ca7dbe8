/* Workloads that cost a profiler much memory.
 * hog stacks SECONDS: runs in stacks of 60 calls, hardly ever the same, for that much CPU time.
 * hog forks MAPPINGS CHILDREN: makes executable mappings, then children that each change one.
 * hog each MAPPINGS CHILDREN: starts children, each of which makes its own mappings.
 * The last two say "ready" when all that is done, and end at the end of their input. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define PAGE 4096L

static volatile unsigned long sink;
static unsigned long state = 1;

/* Each case is a call site of its own. */
#define SITE(number)                \
	case number:                \
		descend(depth - 1); \
		sink += (number);   \
		break;

__attribute__((noinline)) static void descend(int depth)
{
	for (int i = 0; !depth && i < 10000; i++)
		sink += 1;
	state = state * 6364136223846793005UL + 1442695040888963407UL;
	switch (depth ? state >> 61 : 8) {
		SITE(0) SITE(1) SITE(2) SITE(3) SITE(4) SITE(5) SITE(6) SITE(7) default : break;
	}
}

/* Neighbours differ in their protection, or the kernel would merge them. */
static char *map_many(long count)
{
	char *pages = mmap(NULL, (size_t)(count * PAGE), PROT_NONE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	for (long i = 0; i < count; i++) {
		if (mprotect(pages + i * PAGE, PAGE, i % 2 ? PROT_EXEC : PROT_EXEC | PROT_READ) !=
		    0)
			exit(1);
		if (i % 1000 == 999) /* lets the profiler empty its ring */
			usleep(10000);
	}
	return pages;
}

static int have_children(long mappings, long children, int inherits)
{
	char *pages = inherits ? map_many(mappings) : NULL;
	int done[2];
	char byte = 0;

	if (pipe(done) != 0)
		return 1;
	for (long i = 0; i < children; i++) {
		if (!fork()) {
			mprotect(inherits ? pages : map_many(mappings), PAGE, PROT_EXEC);
			_exit(write(done[1], &byte, 1) != 1 || read(STDIN_FILENO, &byte, 1) < 0);
		}
		if (read(done[0], &byte, 1) != 1)
			return 1;
	}
	puts("ready");
	fflush(stdout);
	while (wait(NULL) > 0)
		continue;
	return 0;
}

int main(int argc, char **argv)
{
	if (argc == 4)
		return have_children(strtol(argv[2], NULL, 10), strtol(argv[3], NULL, 10),
				     strcmp(argv[1], "forks") == 0);
	state = (unsigned long)getpid();
	while (argc == 3 && clock() < strtol(argv[2], NULL, 10) * CLOCKS_PER_SEC) {
		for (int i = 0; i < 100; i++)
			descend(60);
	}
	return argc != 3;
}
