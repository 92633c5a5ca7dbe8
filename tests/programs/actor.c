/* Does what its arguments say, in order:
 *   burn SECONDS          in own_work, or in whatever -DNAME calls it
 *   touch PAGES           the same with -DEXACT, under which all amounts of work are page faults
 *   nest SECONDS          the same, called through outer and middle
 *   load LIBRARY FUNCTION dlopen it, call it for 0.3 s or 300 pages, print its address, dlclose it
 *   name TEXT             rename this thread
 *   wait                  print "ready", then read a line
 *   fork                  go on in a child, and wait for it
 *   become PID            the same in a child that has this pid
 *   thread                go on in a new thread, and end the first one
 *   both SECONDS          burn in this thread and in one named "second"
 *   kernel SECONDS        have the kernel clear memory
 *   exec PROGRAM ...
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <dlfcn.h>
#include <fcntl.h>
#include <linux/sched.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#ifndef NAME
#define NAME own_work
#endif

#ifdef EXACT
TOUCHER(NAME)
#define WORK(function, amount) (touch_pages((toucher_function *)(function), (long)(amount)), 0)
#define LIBRARY_WORK 300
#else
BURNER(NAME)
#define WORK(function, amount) ((double (*)(double))(function))(amount)
#define LIBRARY_WORK 0.3
#endif

__attribute__((noinline)) double middle(double seconds)
{
	return WORK(NAME, seconds) + 1;
}

__attribute__((noinline)) double outer(double seconds)
{
	return middle(seconds) + 1;
}

static void *second(void *seconds)
{
	prctl(PR_SET_NAME, "second");
	(void)WORK(NAME, strtod(seconds, NULL));
	return NULL;
}

static void load(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW);
	void *function = library ? dlsym(library, name) : NULL;

	if (!function)
		exit(1);
	(void)WORK(function, LIBRARY_WORK);
	printf("%p\n", function);
	dlclose(library);
}

static void use_kernel(double seconds)
{
	static char zeroes[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);

	for (double end = cpu_seconds() + seconds; cpu_seconds() < end;) {
		if (read(fd, zeroes, sizeof(zeroes)) < 0)
			exit(1);
	}
}

static void become(pid_t pid)
{
	struct clone_args arguments = { .exit_signal = SIGCHLD,
					.set_tid = (uintptr_t)&pid,
					.set_tid_size = 1 };

	if (syscall(SYS_clone3, &arguments, sizeof(arguments)))
		exit(wait(NULL) < 0);
}

static int is(const char *word, const char *verb)
{
	return strcmp(word, verb) == 0;
}

static void *act(void *script)
{
	pthread_t thread;

	for (char **word = script; *word; word++) {
		if (is(*word, "burn") || is(*word, "touch")) {
			(void)WORK(NAME, strtod(*++word, NULL));
		} else if (is(*word, "nest")) {
			outer(strtod(*++word, NULL));
		} else if (is(*word, "kernel")) {
			use_kernel(strtod(*++word, NULL));
		} else if (is(*word, "load")) {
			load(word[1], word[2]);
			word += 2;
		} else if (is(*word, "name")) {
			prctl(PR_SET_NAME, *++word);
		} else if (is(*word, "wait")) {
			puts("ready");
			fflush(stdout);
			getchar();
		} else if (is(*word, "fork")) {
			if (fork())
				exit(wait(NULL) < 0);
		} else if (is(*word, "become")) {
			become((pid_t)strtol(*++word, NULL, 10));
		} else if (is(*word, "thread")) {
			pthread_create(&thread, NULL, act, word + 1);
			pthread_exit(NULL);
		} else if (is(*word, "both")) {
			pthread_create(&thread, NULL, second, *++word);
			(void)WORK(NAME, strtod(*word, NULL));
			pthread_join(thread, NULL);
		} else if (is(*word, "exec")) {
			execv(word[1], word + 1);
			exit(1);
		} else {
			exit(2);
		}
	}
	exit(0);
}

int main(int argc, char **argv)
{
	act(argv + (argc > 0));
}
