/* A runtime with one page of generated code. Does what its arguments say, in order:
 *   map            describe code in /tmp/perf-PID.map from now on, and print that name
 *   dump           the same in ./jit-PID.dump
 *   load NAME      put a function at the start of the page, and describe it
 *   quiet          the same without a word
 *   tell NAME      only describe it
 *   chop           take the newline off the map's end
 *   junk COUNT     describe so many functions that never run
 *   touch PAGES    have it touch so many fresh pages, and `helper`, which it calls, as many
 *   frameless NAME like `load`, without a frame pointer, and with unwinding records in a dump
 *   share FILE     have the page in that file, or in a memfd for "-", and write through a second
 * view fork           go on in a child nobody         become that user wait           print
 * "ready", then read a line
 */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <elf.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

/* With a frame: write to the first argument, then call the second. */
#ifdef __aarch64__
static const uint32_t code[] = { 0xa9bf7bfd, 0x910003fd, 0x3900001f,
				 0xd63f0020, 0xa8c17bfd, 0xd65f03c0 };
#define MACHINE EM_AARCH64
#define STORE 8
#else
static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xc6, 0x07, 0x00, 0xff, 0xd6, 0x5d, 0xc3 };
/* It is as long, and saves rbx instead. Its .eh_frame has a common entry, and then its own. */
static const uint8_t frameless[] = { 0x53, 0x90, 0x90, 0x90, 0xc6, 0x07,
				     0x00, 0xff, 0xd6, 0x5b, 0xc3 };
static const uint8_t frames[] = { 20, 0,    0,	0, 0,	 0,    0,    0,	 1,    'z',  'R', 0,
				  1,  0x78, 16, 1, 0x1b, 0x0c, 7,    8,	 0x90, 1,    0,	  0,
				  20, 0,    0,	0, 28,	 0,    0,    0,	 0,    0,    0,	  0,
				  11, 0,    0,	0, 0,	 0x41, 0x0e, 16, 0x49, 0x0e, 8,	  0 };
#define MACHINE EM_X86_64
#define STORE 4
#endif

#define LARGEST_PAGE 65536L

static FILE *map, *dump;

#define PUT(type, ...) fwrite((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, dump)

void helper(volatile char *memory)
{
	memory[LARGEST_PAGE] = 1;
}

static void put_header(uint32_t type, size_t size)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	PUT(uint32_t, type, (uint32_t)size + 16);
	PUT(uint64_t, (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec);
}

/* The store is line 7 of NAME. */
static void tell(uint64_t start, const char *name)
{
	size_t len = strlen(name) + 1;

	if (map)
		fprintf(map, "%lx %zx %s\n", start, sizeof(code), name);
	if (!dump)
		return;
	put_header(2, 16 + 2 * (16 + len));
	PUT(uint64_t, start, 2);
	for (uint32_t i = 0; i < 2; i++) {
		PUT(uint64_t, start + (i ? STORE : 0));
		PUT(uint32_t, 6 + i, 0);
		fwrite(name, len, 1, dump);
	}
	put_header(0, 40 + len + sizeof(code));
	PUT(uint32_t, (uint32_t)getpid(), (uint32_t)getpid());
	PUT(uint64_t, start, start, sizeof(code), 0);
	fwrite(name, len, 1, dump);
	fwrite(code, sizeof(code), 1, dump);
}

static FILE *create(const char *before, const char *after)
{
	char path[64];

	snprintf(path, sizeof(path), "%s%d%s", before, getpid(), after);
	puts(path);
	FILE *file = fopen(path, "w+");

	if (!file)
		exit(1);
	return file;
}

static void start_dump(void)
{
	dump = create("jit-", ".dump");
	PUT(uint32_t, 0x4A695444, 1, 40, MACHINE, 0, (uint32_t)getpid());
	PUT(uint64_t, 0, 0);
	if (mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(dump), 0) == MAP_FAILED)
		exit(1);
}

static void load_frameless(char *page)
{
#ifdef __x86_64__
	memcpy(page, frameless, sizeof(frameless));
	put_header(4, 24 + sizeof(frames));
	PUT(uint64_t, sizeof(frames), 0, 0);
	fwrite(frames, sizeof(frames), 1, dump);
#endif
}

/* Returns the view to execute. */
static char *share(const char *path, char **writable)
{
	int fd = strcmp(path, "-") != 0 ? open(path, O_RDWR | O_CREAT, 0600)
					: memfd_create("code", 0);

	if (ftruncate(fd, 4096) != 0)
		exit(1);
	*writable = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	return mmap(NULL, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0);
}

static void touch(void (*function)(char *, void (*)(volatile char *)), long count)
{
	size_t size = (size_t)(2 * count * LARGEST_PAGE);
	char *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(memory, size, MADV_NOHUGEPAGE);
	for (long i = 0; i < count; i++)
		function(memory + 2 * i * LARGEST_PAGE, helper);
}

int main(int argc, char **argv)
{
	char *page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	char *writable = page;

	for (char **word = argv + (argc > 0); *word; word++, fflush(NULL)) {
		if (!strcmp(*word, "load") || !strcmp(*word, "quiet")) {
			memcpy(writable, code, sizeof(code));
			__builtin___clear_cache(page, page + sizeof(code));
		}
		if (!strcmp(*word, "map")) {
			map = create("/tmp/perf-", ".map");
		} else if (!strcmp(*word, "dump")) {
			start_dump();
		} else if (!strcmp(*word, "load") || !strcmp(*word, "tell")) {
			tell((uintptr_t)page, *++word);
		} else if (!strcmp(*word, "frameless")) {
			load_frameless(writable);
			tell((uintptr_t)page, *++word);
		} else if (!strcmp(*word, "share")) {
			page = share(*++word, &writable);
		} else if (!strcmp(*word, "fork")) {
			if (fork())
				return wait(NULL) < 0;
		} else if (!strcmp(*word, "nobody")) {
			if (setuid(65534) != 0)
				return 1;
		} else if (!strcmp(*word, "chop")) {
			if (!map || ftruncate(fileno(map), ftell(map) - 1) != 0)
				return 1;
		} else if (!strcmp(*word, "junk")) {
			for (uint64_t left = strtoul(*++word, NULL, 10); left; left--)
				tell(left * 64, "junk");
		} else if (!strcmp(*word, "touch")) {
			touch((void *)page, strtol(*++word, NULL, 10));
		} else if (!strcmp(*word, "wait")) {
			puts("ready");
			fflush(stdout);
			getchar();
		}
	}
	return 0;
}
