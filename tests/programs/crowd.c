/* crowd forks N: starts N processes, 64 at a time, each of which runs briefly.
 * crowd binaries N FILE OFFSET: runs N files that differ from FILE in the digits after
 * "distinct_", by mapping each and calling the function at OFFSET. After every 200 it says "ready"
 * and reads a line. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static long cpu_microseconds(void)
{
	struct timespec now;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
	return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

__attribute__((noinline)) static void brief_work(void)
{
	for (volatile int i = 0; i < 30000; i++)
		continue;
}

static int forks(long count)
{
	for (long i = 0; i < count; i++) {
		if (!fork()) {
			brief_work();
			_exit(0);
		}
		if (i >= 64)
			wait(NULL);
	}
	while (wait(NULL) > 0)
		continue;
	return 0;
}

static int binaries(long count, const char *path, long offset)
{
	static char bytes[4096];
	ssize_t size = read(open(path, O_RDONLY), bytes, sizeof(bytes));
	char *digits = size > 0 ? memmem(bytes, (size_t)size, "distinct_", 9) : NULL;

	for (long i = 0; digits && i < count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "many/%06ld", i);
		memcpy(digits + 9, name + 5, 6);
		int fd = open(name, O_RDWR | O_CREAT, 0644);

		if (write(fd, bytes, (size_t)size) != size)
			return 1;
		close(fd);
	}
	for (long i = 0; digits && i < count; i++) {
		char name[32];

		snprintf(name, sizeof(name), "many/%06ld", i);
		int fd = open(name, O_RDONLY);
		char *code = mmap(NULL, (size_t)size, PROT_READ | PROT_EXEC, MAP_PRIVATE, fd, 0);

		for (long end = cpu_microseconds() + 250; cpu_microseconds() < end;)
			((void (*)(void))(code + offset))();
		munmap(code, (size_t)size);
		close(fd);
		if (i % 200 == 199) {
			puts("ready");
			fflush(stdout);
			getchar();
		}
	}
	return !digits;
}

int main(int argc, char **argv)
{
	if (argc == 3)
		return forks(strtol(argv[2], NULL, 10));
	return argc == 5 ? binaries(strtol(argv[2], NULL, 10), argv[3], strtol(argv[4], NULL, 10))
			 : 2;
}
