#include "libdb/images.h"

#include <pthread.h>

#include "libbase/file.h"
#include "libdb/block.h"

#define NAMES "names" /* two blocks: the facts, then the symbols */
#define LARGEST_FACTS 65536

static struct error *store_file(int db, const char *id, const struct buf *file)
{
	scoped(fd_close) int images = -1;
	scoped(fd_close) int dir = -1;

	TRY(dir_ensure(db, "images", &images));
	TRY(dir_ensure(images, id, &dir));
	TRY(file_replace(dir, NAMES, file));
	TRY(fd_sync(dir));
	return fd_sync(images);
}

struct error *db_image_store(int db, const char *id, const struct buf *facts,
			     const struct symtab *symbols)
{
	/* Two threads may meet one content in two files. */
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	scoped(buf_release) struct buf file = { 0 };

	block_put(&file, facts, BLOCK_PLAIN);
	size_t start = block_begin(&file);

	symtab_encode(symbols, &file);
	block_end(&file, start);
	pthread_mutex_lock(&one_at_a_time);
	struct error *err = store_file(db, id, &file);

	pthread_mutex_unlock(&one_at_a_time);
	return error_wrap(err, "images/%s", id);
}

/* Reads whichever of the two is not NULL. */
static struct error *load(int db, const char *path, struct buf *facts, struct symtab *symbols)
{
	scoped(fd_close) int fd = openat(db, path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
	scoped(buf_release) struct buf file = { 0 };
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor payload;
	struct stat st;

	if (fd < 0 || fstat(fd, &st) != 0)
		return error_os(errno, "cannot open");
	TRY(fd_read_at(fd, 0, MIN((size_t)st.st_size, symbols ? BLOCK_LIMIT : LARGEST_FACTS),
		       &file));
	struct cursor c = cursor_of(&file);

	TRY(block_get(&c, &scratch, &payload));
	if (facts)
		buf_put(facts, payload.data, payload.len);
	if (!symbols)
		return NULL;
	TRY(block_get(&c, &scratch, &payload));
	return symtab_decode(symbols, &payload);
}

struct error *db_image_load_facts(int db, const char *id, struct buf *out)
{
	scoped(free_pointer) char *path = eformat("images/%s/" NAMES, id);

	return error_wrap(load(db, path, out, NULL), "%s", path);
}

struct error *db_image_load_symbols(int db, const char *id, struct symtab *out)
{
	scoped(free_pointer) char *path = eformat("images/%s/" NAMES, id);

	return error_wrap(load(db, path, NULL, out), "%s", path);
}

const struct symtab *db_symbol_cache_get(struct db_symbol_cache *cache, const char *id)
{
	static const struct symtab none;
	uint32_t number = strpool_add(&cache->ids, id);

	if (!number)
		return &none;
	if (number > cache->tables.len) {
		struct symtab *table = *vec_add(&cache->tables, ecalloc(1, sizeof(*table)));

		/* The samples still count; a report then looks for names in the binary itself. */
		error_free(db_image_load_symbols(cache->db, id, table));
	}
	return cache->tables.at[number - 1];
}

void db_symbol_cache_release(struct db_symbol_cache *cache)
{
	vec_each(table, &cache->tables) {
		symtab_release(*table);
		free(*table);
	}
	vec_release(&cache->tables);
	strpool_release(&cache->ids);
}
