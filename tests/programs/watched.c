/* Does things a known number of times. Usage: watched ACTION COUNT [ACTION COUNT]...
 *   write, nested: writes `counter`; the second from two callers, three to one
 *   threads: the same from four threads      read: reads it
 *   fault: touches fresh pages               call: calls getppid()
 *   table: writes its bytes in turn          burn: uses that many ms
 *   wait: says "ready" and reads a line      yield: calls sched_yield() */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "burn.h"

#define APART __attribute__((noinline))

volatile long counter;
volatile char table[64] __attribute__((aligned(64)));
volatile long sink;

BURNER(burn)

APART void writer(long value)
{
	counter = value; /* WRITE */
}

APART void often(long count)
{
	while (count--)
		writer(count);
	sink++;
}

APART void seldom(long count)
{
	while (count--)
		writer(count);
	sink--;
}

APART void reader(long count)
{
	while (count--)
		sink = counter;
}

APART void toucher(long count)
{
	long page = sysconf(_SC_PAGESIZE);
	volatile char *memory = mmap(NULL, (size_t)(count * page), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, (size_t)(count * page), MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		memory[i * page] = 1; /* TOUCH */
}

APART void caller(long count, long number)
{
	while (count--)
		sink = syscall(number);
}

static void *in_thread(void *count)
{
	often(*(long *)count);
	return NULL;
}

static void in_threads(long count)
{
	pthread_t threads[4];

	count /= 4;
	for (int i = 0; i < 4; i++)
		pthread_create(&threads[i], NULL, in_thread, &count);
	for (int i = 0; i < 4; i++)
		pthread_join(threads[i], NULL);
}

/* Once it is ready it touches no new page, as stdio would: tests count its faults from then on. */
static void await_line(void)
{
	char text[] = "ready\n";

	syscall(SYS_write, STDOUT_FILENO, text, sizeof(text) - 1);
	while (syscall(SYS_read, STDIN_FILENO, text, 1) == 1 && *text != '\n')
		continue;
}

static void act(const char *action, long count)
{
	if (strcmp(action, "write") == 0)
		often(count);
	if (strcmp(action, "threads") == 0)
		in_threads(count);
	for (long i = 0; strcmp(action, "nested") == 0 && i < count / 4; i++) {
		often(3);
		seldom(1);
	}
	if (strcmp(action, "read") == 0)
		reader(count);
	if (strcmp(action, "fault") == 0)
		toucher(count);
	if (strcmp(action, "call") == 0)
		caller(count, SYS_getppid);
	if (strcmp(action, "yield") == 0)
		caller(count, SYS_sched_yield);
	if (strcmp(action, "burn") == 0)
		burn((double)count / 1000);
	for (long i = 0; strcmp(action, "table") == 0 && i < count; i++)
		table[i % 64] = 1;
	if (strcmp(action, "wait") == 0)
		await_line();
}

int main(int argc, char **argv)
{
	for (int i = 1; i + 1 < argc; i += 2)
		act(argv[i], strtol(argv[i + 1], NULL, 10));
	return 0;
}
