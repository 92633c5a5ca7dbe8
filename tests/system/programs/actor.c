/* Does what its arguments say, in order:
 *   burn SECONDS          in own_work, or in whatever -DNAME calls it
 *   nest SECONDS          the same, called through outer and middle
 *   load LIBRARY FUNCTION dlopen it, call it for 0.3 s, print its address, dlclose it
 *   name TEXT             rename this thread
 *   wait                  print "ready", then read a line
 *   fork                  go on in a child, and wait for it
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
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "burn.h"

#ifndef NAME
#define NAME own_work
#endif

BURNER(NAME)

__attribute__((noinline)) double middle(double seconds)
{
	return NAME(seconds) + 1;
}

__attribute__((noinline)) double outer(double seconds)
{
	return middle(seconds) + 1;
}

static void *second(void *seconds)
{
	prctl(PR_SET_NAME, "second");
	NAME(strtod(seconds, NULL));
	return NULL;
}

static void load(const char *path, const char *name)
{
	void *library = dlopen(path, RTLD_NOW);
	double (*function)(double) = library ? dlsym(library, name) : NULL;

	if (!function)
		exit(1);
	function(0.3);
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

static int is(const char *word, const char *verb)
{
	return strcmp(word, verb) == 0;
}

static void *act(void *script)
{
	pthread_t thread;

	for (char **word = script; *word; word++) {
		if (is(*word, "burn")) {
			NAME(strtod(*++word, NULL));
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
		} else if (is(*word, "thread")) {
			pthread_create(&thread, NULL, act, word + 1);
			pthread_exit(NULL);
		} else if (is(*word, "both")) {
			pthread_create(&thread, NULL, second, *++word);
			NAME(strtod(*word, NULL));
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
