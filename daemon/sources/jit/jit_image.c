#include "daemon/sources/jit/jit_image.h"

#include <sys/mman.h>

#include "daemon/files/image_entry.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/sort.h"
#include "libdb/images/copies.h"
#include "libdb/images/images.h"
#include "libimage/facts.h"
#include "libimage/jit/object.h"

/* These bound what is held in memory, and written again when a function is added. */
#define MAX_FUNCTIONS 1000
#define MAX_CODE (512 << 10)
#define LARGEST_CODE (16 << 20)
/* Above every address of a process. */
#define LAYER (UINT64_C(1) << 48)

void jit_image_begin(struct jit_image *jit_image)
{
	static atomic_uint serial;
	const uint64_t unique[] = { hash_seed, (uint64_t)clock_wall(), serial++ };

	image_id_of_bytes(unique, sizeof(unique), jit_image->id);
}

bool jit_image_is_full(const struct jit_image *jit_image)
{
	return jit_image->functions.len >= MAX_FUNCTIONS || jit_image->code_size >= MAX_CODE;
}

const struct jit_function *jit_image_find(const struct jit_image *jit_image, uint64_t start,
					  uint64_t end)
{
	vec_each(function, &jit_image->functions) {
		if (function->start < end && start < function->start + function->size)
			return function;
	}
	return NULL;
}

uint64_t jit_image_add(struct jit_image *jit_image, const struct jit_verdict *verdict)
{
	uint64_t shift = 0;

	/* Functions at the same address come in order of their layers, so one pass is usually
	 * enough. */
	for (uint64_t before = LAYER; before != shift;) {
		before = shift;
		vec_each(function, &jit_image->functions) {
			if (function->start < verdict->end + shift &&
			    verdict->start + shift < function->start + function->size)
				shift += LAYER;
		}
	}
	vec_add(&jit_image->functions, { .start = verdict->start + shift,
					 .size = (uint32_t)(verdict->end - verdict->start) });
	vec_add(&jit_image->unfetched, *verdict);
	return shift;
}

/* Takes over what was fetched for the verdict's candidates. */
static void fill_in(struct jit_image *jit_image, struct jit_function *function,
		    const struct jit_verdict *verdict, struct jit_function *fetched)
{
	scoped(buf_release) struct buf name = { 0 };

	for (uint32_t i = 0; verdict->count > 1 && i < verdict->count; i++)
		buf_printf(&name, "%s%s", i ? " | " : "[ambiguous] ",
			   fetched[i].name ? fetched[i].name : "?");
	function->name = name.len ? estrdup(buf_text(&name)) : TAKE(fetched->name);
	if (verdict->is_exact && function->size == fetched->size) {
		struct jit_function empty = *function;

		function->code = fetched->code;
		function->lines = fetched->lines;
		fetched->code = empty.code;
		fetched->lines = empty.lines;
	}
	jit_image->code_size += function->code.len + function->lines.len;
}

static struct error *fetch_some(struct jit_image *jit_image, struct worker *worker,
				const struct jit_files *files, size_t *next)
{
	struct jit_function *functions =
		jit_image->functions.at + jit_image->functions.len - jit_image->unfetched.len;
	struct jit_function fetched[JIT_MAX_FETCHED] = { 0 };
	struct jit_entry entries[JIT_MAX_FETCHED] = { 0 };
	size_t count = 0;
	size_t end = *next;

	for (; end < jit_image->unfetched.len && count + JIT_MAX_CANDIDATES <= JIT_MAX_FETCHED;
	     end++) {
		const struct jit_verdict *verdict = &jit_image->unfetched.at[end];

		for (uint32_t i = 0; i < verdict->count; i++)
			entries[count++] = verdict->candidates[i];
	}
	struct error *err = jit_fetch(worker, files->fd, files->format, entries, count,
				      jit_image->code_size < LARGEST_CODE, fetched);

	for (size_t at = 0; !err && *next < end; at += jit_image->unfetched.at[(*next)++].count)
		fill_in(jit_image, &functions[*next], &jit_image->unfetched.at[*next],
			&fetched[at]);
	for (size_t i = 0; i < count; i++)
		jit_function_release(&fetched[i]);
	return err;
}

struct error *jit_image_fetch(struct jit_image *jit_image, struct worker *worker,
			      const struct jit_files *files)
{
	struct error *err = NULL;

	jit_image->is_unstored |= jit_image->unfetched.len > 0;
	for (size_t next = 0; !err && next < jit_image->unfetched.len;)
		err = fetch_some(jit_image, worker, files, &next);
	vec_release(&jit_image->unfetched);
	return err;
}

static void keep_object(const char *id, const struct buf *object, struct db_copy_lru *copy_lru,
			bool is_public)
{
	scoped(fd_close) int fd = memfd_create("jit", MFD_CLOEXEC);
	struct stat st;

	if (fd < 0 || failed(fd_write_all(fd, object->data, object->len)) || fstat(fd, &st) != 0)
		return;
	db_copy_keep(copy_lru, id, DB_COPY_BINARY, fd, &st, is_public);
}

struct error *jit_image_store(struct jit_image *jit_image, struct db_copy_lru *copy_lru,
			      uint32_t machine, bool is_public)
{
	scoped(free_pointer) struct jit_function *named =
		ecalloc(jit_image->functions.len, sizeof(*named));
	scoped(symtab_release) struct symtab symbols = { 0 };
	scoped(buf_release) struct buf bytes = { 0 };
	size_t count = 0;

	vec_each(function, &jit_image->functions) {
		if (function->name)
			named[count++] = *function;
	}
	sort_by_key(named, count, sizeof(*named));
	for (size_t i = 0; i < count; i++)
		symtab_add(&symbols, named[i].start, named[i].size, named[i].name);
	TRY(image_entry_store(db_copy_lru_quota(copy_lru), jit_image->id,
			      &(struct image_facts){ .flags = IMAGE_ALL_SYMBOLS }, &symbols));
	jit_image->is_unstored = false;
	if (count) {
		jit_object_write(named, count, machine, &bytes);
		keep_object(jit_image->id, &bytes, copy_lru, is_public);
	}
	return NULL;
}

void jit_image_release(struct jit_image *jit_image)
{
	vec_each(function, &jit_image->functions)
		jit_function_release(function);
	vec_release(&jit_image->functions);
	vec_release(&jit_image->unfetched);
	*jit_image = (struct jit_image){ 0 };
}
