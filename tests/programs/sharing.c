/* Two threads that count: sharing MODE MILLISECONDS. Each runs on a CPU of its own. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#define LINE __attribute__((aligned(64)))
#define APART __attribute__((noinline))
#ifndef ROUNDS
#define ROUNDS 100000
#endif

struct {
	int unused;
	unsigned low : 16, high : 16; /* whose type reaches into what follows */
	struct {
		volatile long produced;
		volatile long consumed[2];
	} queue;
} together LINE;

struct {
	volatile long produced LINE;
	volatile long consumed LINE;
} padded;

long references LINE;
volatile long constants[8] LINE;
static const char *mode LINE;
static long milliseconds;

APART static void produce(void)
{
	for (int i = 0; i < ROUNDS; i++)
		together.queue.produced++; /* PRODUCE */
}

APART static void count(volatile long *counter)
{
	for (int i = 0; i < ROUNDS; i++)
		(*counter)++;
}

APART static void hold(void)
{
	for (int i = 0; i < ROUNDS; i++)
		__atomic_fetch_add(&references, 1, __ATOMIC_SEQ_CST);
}

/* Wherever in the loop a processor takes its interrupts, a load of the line is next to it. */
APART static void look(void)
{
	for (int i = 0; i < ROUNDS; i++) {
		(void)constants[0];
		(void)constants[1];
		(void)constants[2];
		(void)constants[3];
	}
}

static void stay_on_own_cpu(int second)
{
	cpu_set_t cpus;
	int cpu = 0;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	while (cpu < CPU_SETSIZE && (!CPU_ISSET(cpu, &cpus) || second--))
		cpu++;
	CPU_ZERO(&cpus);
	CPU_SET(cpu, &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

static void *work(void *second)
{
	stay_on_own_cpu(second != NULL);
	do {
		if (strcmp(mode, "atomic") == 0)
			hold();
		else if (strcmp(mode, "reading") == 0)
			look();
		else if (strcmp(mode, "padded") == 0)
			count(second ? &padded.consumed : &padded.produced);
		else if (second)
			count(&together.queue.consumed[1]);
		else
			produce();
	} while (clock() < 2 * milliseconds * (CLOCKS_PER_SEC / 1000));
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t threads[2];

	if (argc != 3)
		return 2;
	mode = argv[1];
	milliseconds = strtol(argv[2], NULL, 10);
	for (int i = 0; i < 2; i++)
		pthread_create(&threads[i], NULL, work, i ? &threads[i] : NULL);
	for (int i = 0; i < 2; i++)
		pthread_join(threads[i], NULL);
	return 0;
}
