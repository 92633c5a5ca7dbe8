/* Chooses the target, and stands in for what would stop or slow a fuzzer: checksums, the worker,
 * syncing and forking. */
#include <stdio.h>
#include <sys/mman.h>
#include <zlib.h>

#include "libbase/os/file.h"
#include "libbase/os/scratch.h"
#include "libdb/format/block.h"
#include "libimage/worker.h"
#include "tests/fuzz/fuzz.h"

#define MAX_FILES 32

struct error *(*fuzz_serve)(enum request request, struct cursor body, int fd, struct buf *reply);

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
__typeof__(block_get) __wrap_block_get, __real_block_get;
__typeof__(scratch_directory) __wrap_scratch_directory, __real_scratch_directory;
__typeof__(worker_call) __wrap_worker_call;
__typeof__(fsync) __wrap_fsync;

/* Fixes up the checksums first, since anyone who forges a file could do that too. */
struct error *__wrap_block_get(struct cursor *c, struct buf *scratch, struct cursor *payload)
{
	struct cursor ahead = *c;
	size_t size = cursor_le32(&ahead);

	if (!c->overrun && cursor_left(c) >= BLOCK_HEADER_SIZE + size) {
		uint8_t *header = (uint8_t *)c->data + c->at;
		uint32_t sum = htole32(
			(uint32_t)crc32_z(crc32_z(0, header, 8), header + BLOCK_HEADER_SIZE, size));

		memcpy(header + 8, &sum, sizeof(sum));
	}
	return __real_block_get(c, scratch, payload);
}

struct error *__wrap_scratch_directory(const char **out)
{
	*out = fuzz_directory();
	return NULL;
}

struct error *__wrap_worker_call(struct worker *worker, enum request request,
				 const struct buf *body, int fd, struct cursor *reply)
{
	buf_release(&worker->reply);
	if (!fuzz_serve)
		return error_failed("there is no worker");
	TRY(fuzz_serve(request, body ? cursor_of(body) : cursor_over("", 0), fd, &worker->reply));
	/* Shrink the reply to its exact size, so that the sanitizer catches a read past its end. */
	worker->reply.cap = worker->reply.len;
	worker->reply.data = erealloc(worker->reply.data, worker->reply.len, 1);
	*reply = cursor_of(&worker->reply);
	return NULL;
}

int __wrap_fsync(int fd)
{
	return fd < 0 ? -1 : 0;
}

const char *fuzz_directory(void)
{
	static char *path;
	const char *parent;

	if (!path && !failed(__real_scratch_directory(&parent)))
		path = eformat("%s/input", parent);
	if (!path || failed(tree_remove(AT_FDCWD, path)) || mkdir(path, DIRECTORY_MODE) != 0)
		abort();
	return path;
}
// NOLINTEND(bugprone-reserved-identifier)

const char *fuzz_tree(struct cursor input)
{
	const char *top = fuzz_directory();

	for (int files = 0; files < MAX_FILES && cursor_left(&input); files++) {
		scoped(free_pointer) char *path = eformat("%s/%s", top, cursor_string(&input));
		size_t size = cursor_le32(&input);
		struct cursor bytes = cursor_part(&input, MIN(size, cursor_left(&input)));
		scoped(free_pointer) char *parent =
			estrndup(path, (size_t)(strrchr(path, '/') - path));

		if (strstr(path + strlen(top), "/.."))
			continue;
		dir_make_path(parent);
		scoped(fd_close) int fd = open(path, O_WRONLY | O_CREAT | O_EXCL, FILE_MODE);

		error_free(fd_write_all(fd, bytes.data, bytes.len));
	}
	return top;
}

const char *fuzz_file(struct cursor input, int *fd)
{
	static char path[32];
	static int file = -1;

	fd_close(&file);
	file = memfd_create("input", 0);
	if (failed(fd_write_all(file, input.data + input.at, cursor_left(&input))))
		abort();
	snprintf(path, sizeof(path), "/proc/self/fd/%d", file);
	if (fd)
		*fd = file;
	return path;
}

char *fuzz_text(struct cursor input)
{
	return estrndup(input.len ? (const char *)input.data : "", input.len);
}

void fuzz_touch(const char *text)
{
	static volatile size_t bytes __attribute__((unused));

	bytes += text ? strlen(text) : 0;
}

static fuzz_target *chosen(void)
{
	static const struct {
		const char *name;
		fuzz_target *run;
	} targets[] = {
		{ "database", fuzz_database }, { "archive", fuzz_archive },
		{ "perfdata", fuzz_perfdata }, { "spe", fuzz_spe },
		{ "oprofile", fuzz_oprofile }, { "elf", fuzz_elf },
		{ "unwind", fuzz_unwind },     { "jit", fuzz_jit },
		{ "worker", fuzz_worker },     { "control", fuzz_control },
		{ "config", fuzz_config },     { "times", fuzz_times },
		{ "events", fuzz_events },     { "fleet", fuzz_fleet },
		{ "login", fuzz_login },       { "rings", fuzz_rings },
		{ "relay", fuzz_relay },       { "languages", fuzz_languages },
		{ "request", fuzz_request },   { "containers", fuzz_containers },
		{ "otlp", fuzz_otlp },	       { "kills", fuzz_kills },
	};
	const char *name = getenv("EVERPROF_FUZZ");

	for (size_t i = 0; name && i < ARRAY_LEN(targets); i++) {
		if (streq(name, targets[i].name))
			return targets[i].run;
	}
	fputs("set EVERPROF_FUZZ to the name of a directory in tests/fuzz/corpus\n", stderr);
	exit(2);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	fuzz_serve = NULL;
	chosen()(cursor_over(data, size));
	return 0;
}
