/* Runs code from unusual memory.
 *   mover memfd PROGRAM ...   run a program from a memfd
 *   mover clock               read the clock, through the vDSO, until it is killed
 *   mover file                like `copy`, with a deleted file in place of anonymous memory
 *   mover inside FILE OFFSET ADDRESS    call a library's function, which is mapped from that offset
 *   mover copy|remap|alter    put `moved` in anonymous memory: by writing it there, by mremap, or
 *                             by writing something else; print "ready", read a line, and have it
 *                             touch 300 pages
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "burn.h"

#define PAGE 4096
#define OWN_PAGE __attribute__((noinline, aligned(PAGE), section("own_page")))

OWN_PAGE TOUCHER(moved)

OWN_PAGE void after_moved(void)
{
}

static int run_from_memory(char **argv)
{
	int memory = memfd_create("program", 0);

	if (sendfile(memory, open(*argv, O_RDONLY), NULL, 1 << 30) > 0)
		fexecve(memory, argv, environ);
	return 1;
}

static void read_clock(void)
{
	struct timespec now;

	while (clock_gettime(CLOCK_MONOTONIC_COARSE, &now) == 0)
		continue;
}

static int move(const char *how)
{
	const int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	char *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE, anonymous, -1, 0);
	void *page = moved;

	memcpy(copy, page, PAGE);
	if (strcmp(how, "file") == 0) {
		int fd = open(".", O_TMPFILE | O_RDWR, 0600);

		return write(fd, copy, PAGE) != PAGE ||
		       mmap(page, PAGE, PROT_READ | PROT_EXEC, MAP_PRIVATE | MAP_FIXED, fd, 0) !=
			       page;
	}
	if (strcmp(how, "alter") == 0)
		copy[PAGE - 1] ^= 1;
	if (strcmp(how, "remap") == 0)
		return mprotect(copy, PAGE, PROT_READ | PROT_EXEC) != 0 ||
		       mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, page) != page;
	if (mmap(page, PAGE, PROT_READ | PROT_WRITE, anonymous | MAP_FIXED, -1, 0) != page)
		return 1;
	memcpy(page, copy, PAGE);
	return mprotect(page, PAGE, PROT_READ | PROT_EXEC);
}

static void run_from_archive(char **words)
{
	char *base = mmap(NULL, 1 << 20, PROT_READ | PROT_EXEC, MAP_PRIVATE,
			  open(words[0], O_RDONLY), strtol(words[1], NULL, 10));

	touch_pages((void *)(base + strtol(words[2], NULL, 10)), 300);
}

int main(int argc, char **argv)
{
	if (argc > 2 && strcmp(argv[1], "memfd") == 0)
		return run_from_memory(argv + 2);
	if (argc == 2 && strcmp(argv[1], "clock") == 0) {
		read_clock();
	} else if (argc == 5) {
		run_from_archive(argv + 2);
	} else {
		if (argc < 2 || move(argv[1]))
			return 1;
		puts("ready");
		fflush(stdout);
		getchar();
		touch_pages(moved, 300);
	}
	puts("ready");
	fflush(stdout);
	getchar();
	return 0;
}
