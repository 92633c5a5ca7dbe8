/* waiter shares: sleeps, waits for a lock and computes, and prints the seconds of each.
 * waiter storm SECONDS: two threads hand a byte to and fro. Prints the number of switches. */
#include <pthread.h>
#include <semaphore.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <time.h>
#include <unistd.h>

#define APART __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static sem_t wanted, held;
static int there[2], back[2];

static double seconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static double off_cpu(void)
{
	return seconds(CLOCK_MONOTONIC) - seconds(CLOCK_THREAD_CPUTIME_ID);
}

static void *hold(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	while (sem_wait(&wanted) == 0) {
		pthread_mutex_lock(&lock);
		sem_post(&held);
		usleep(6000);
		pthread_mutex_unlock(&lock);
	}
	return unused;
}

APART double sleeps(void)
{
	double start = off_cpu();

	usleep(10000);
	return off_cpu() - start;
}

APART double locks(void)
{
	double start = off_cpu();

	sem_post(&wanted);
	sem_wait(&held);
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
	return off_cpu() - start;
}

APART double computes(void)
{
	double start = seconds(CLOCK_MONOTONIC);

	for (double end = seconds(CLOCK_THREAD_CPUTIME_ID) + 0.004;
	     seconds(CLOCK_THREAD_CPUTIME_ID) < end;) {
		for (volatile int i = 0; i < 10000; i++)
			continue;
	}
	return seconds(CLOCK_MONOTONIC) - start;
}

static void *echo(void *unused)
{
	for (char byte; read(there[0], &byte, 1) == 1 && write(back[1], &byte, 1) == 1;)
		continue;
	return unused;
}

static int storm(double length)
{
	pthread_t other;
	long switches = 0;
	char byte = 0;

	if (pipe(there) != 0 || pipe(back) != 0)
		return 1;
	prctl(PR_SET_NAME, "storm");
	pthread_create(&other, NULL, echo, NULL);
	for (double end = seconds(CLOCK_MONOTONIC) + length; seconds(CLOCK_MONOTONIC) < end &&
							     write(there[1], &byte, 1) == 1 &&
							     read(back[0], &byte, 1) == 1;)
		switches += 2;
	printf("%ld\n", switches);
	return 0;
}

int main(int argc, char **argv)
{
	double spent[3] = { 0 };
	pthread_t holder;

	if (argc == 3)
		return storm(strtod(argv[2], NULL));
	sem_init(&wanted, 0, 0);
	sem_init(&held, 0, 0);
	pthread_create(&holder, NULL, hold, NULL);
	for (int i = 0; i < 150; i++) {
		spent[0] += sleeps();
		spent[1] += locks();
		spent[2] += computes();
	}
	printf("%f %f %f\n", spent[0], spent[1], spent[2]);
	return 0;
}
