/* Writes what the kernel would sample of an arm64 program, for an emulator that has no perf events:
 * for each interruption, 33 registers, the size of the stack, and the stack. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <signal.h>
#include <stdlib.h>
#include <sys/time.h>
#include <ucontext.h>
#include <unistd.h>

static volatile sig_atomic_t taken;
static char *top;

static void take(int number, siginfo_t *info, void *context)
{
	const unsigned long *registers = (void *)((char *)context + 184);
	unsigned long size = (unsigned long)top - registers[31];

	(void)number;
	(void)info;
	if (write(1, registers, 33 * sizeof(size)) < 0 || write(1, &size, sizeof(size)) < 0 ||
	    write(1, top - size, size) < 0 || ++taken == 100)
		_exit(taken != 100);
}

__attribute__((noinline)) int leaf(const void *a, const void *b)
{
	for (volatile int i = 0; i < 200; i++)
		continue;
	return *(const int *)a - *(const int *)b;
}

__attribute__((noinline)) void sorter(void)
{
	int numbers[50] = { 3, 1, 2 };

	qsort(numbers, 50, sizeof(*numbers), leaf);
}

int main(int argc, char **argv)
{
	top = (char *)(argv + argc);
	sigaction(SIGPROF, &(struct sigaction){ .sa_sigaction = take, .sa_flags = SA_SIGINFO },
		  NULL);
	setitimer(ITIMER_PROF, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	for (;;)
		sorter();
}
