/* blocked HOW SECONDS [THREADS]: has threads wait in one way, each in a function of that name.
 * Prints "ready" when they have started, and at the end the seconds that they were off their CPUs.
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#ifndef __clang__
#pragma GCC optimize("no-optimize-sibling-calls")
#endif
#define APART __attribute__((noinline))

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_rwlock_t shared = PTHREAD_RWLOCK_INITIALIZER;
static pthread_mutex_t guard = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t over = PTHREAD_COND_INITIALIZER;
static double end, waited;
static int is_over;

static double seconds(clockid_t clock)
{
	struct timespec time;

	clock_gettime(clock, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int goes_on(void)
{
	return seconds(CLOCK_MONOTONIC) < end;
}

APART void mutex(void)
{
	pthread_mutex_lock(&lock);
	pthread_mutex_unlock(&lock);
}

APART void rwlock(void)
{
	pthread_rwlock_rdlock(&shared);
	pthread_rwlock_unlock(&shared);
}

APART void file_lock(void)
{
	flock(open("lock", O_RDONLY), LOCK_SH);
}

APART void condition(void)
{
	pthread_mutex_lock(&guard);
	while (!is_over)
		pthread_cond_wait(&over, &guard);
	pthread_mutex_unlock(&guard);
}

APART void disk(void)
{
	int fd = open("data", O_WRONLY | O_CREAT, 0600);

	while (goes_on() && pwrite(fd, "x", 1, 0) == 1)
		fsync(fd);
}

APART void queue(void)
{
	while (goes_on()) {
		for (volatile int i = 0; i < 100000; i++)
			continue;
	}
}

APART void naps(void)
{
	while (goes_on())
		usleep(200);
}

APART void long_wait(void)
{
	usleep((useconds_t)((end - seconds(CLOCK_MONOTONIC)) * 1e6));
}

APART void burst(void)
{
	for (int i = 0; i < 2000; i++)
		usleep(1);
	long_wait();
}

/* Looks like a thread of Go whose goroutine lies in the file mount/trap. */
APART void trap(void)
{
	static __thread void *volatile goroutine;
	static char signal_stack[65536];

	goroutine = mmap(NULL, 4096, PROT_READ, MAP_SHARED, open("mount/trap", O_RDONLY), 0);
	sigaltstack(&(stack_t){ signal_stack, 0, sizeof(signal_stack) }, NULL);
	naps();
}

static void *work(void *how)
{
	double start = seconds(CLOCK_MONOTONIC);

	((void (*)(void))how)();
	double off = seconds(CLOCK_MONOTONIC) - start - seconds(CLOCK_THREAD_CPUTIME_ID);

	pthread_mutex_lock(&guard);
	waited += off;
	pthread_mutex_unlock(&guard);
	return NULL;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} ways[] = { { "mutex", mutex }, { "rwlock", rwlock }, { "file_lock", file_lock },
		     { "disk", disk },	 { "queue", queue },   { "condition", condition },
		     { "naps", naps },	 { "burst", burst },   { "trap", trap } };
	int count = argc > 3 ? (int)strtol(argv[3], NULL, 10) : 1;
	pthread_t *threads = calloc((size_t)count, sizeof(*threads));
	int file = open("lock", O_RDONLY | O_CREAT, 0600);
	pthread_attr_t small;
	size_t way = 0;

	while (strcmp(ways[way].name, argv[1]) != 0)
		way++;
	pthread_mutex_lock(&lock);
	pthread_rwlock_wrlock(&shared);
	if (ways[way].run == file_lock)
		flock(file, LOCK_EX);
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 128 << 10);
	end = seconds(CLOCK_MONOTONIC) + strtod(argv[2], NULL);
	for (int i = 0; i < count; i++)
		pthread_create(&threads[i], &small, work, (void *)ways[way].run);
	puts("ready");
	fflush(stdout);
	while (goes_on())
		usleep((useconds_t)((end - seconds(CLOCK_MONOTONIC)) * 1e6) + 1);
	pthread_mutex_unlock(&lock);
	pthread_rwlock_unlock(&shared);
	close(file);
	pthread_mutex_lock(&guard);
	is_over = 1;
	pthread_cond_broadcast(&over);
	pthread_mutex_unlock(&guard);
	for (int i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	printf("%f\n", waited);
	return 0;
}
