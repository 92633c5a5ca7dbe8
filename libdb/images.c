#include "libdb/images.h"

#include <pthread.h>

#include "libbase/file.h"
#include "libdb/block.h"

#define FACTS "facts" /* written last */
#define SYMBOLS "symbols"

static struct error *store_block(int dir, const char *name, const struct buf *payload)
{
	scoped(buf_release) struct buf file = { 0 };

	block_put(&file, payload, BLOCK_PLAIN);
	return file_replace(dir, name, &file);
}

static struct error *store_files(int db, const char *id, const struct buf *facts,
				 const struct buf *symbols)
{
	scoped(fd_close) int images = -1;
	scoped(fd_close) int dir = -1;

	TRY(dir_ensure(db, "images", &images));
	TRY(dir_ensure(images, id, &dir));
	TRY(store_block(dir, SYMBOLS, symbols));
	TRY(store_block(dir, FACTS, facts));
	TRY(fd_sync(dir));
	return fd_sync(images);
}

struct error *db_image_store(int db, const char *id, const struct buf *facts,
			     const struct symtab *symbols)
{
	/* Two threads may meet one content in two files. */
	static pthread_mutex_t one_at_a_time = PTHREAD_MUTEX_INITIALIZER;
	scoped(buf_release) struct buf encoded = { 0 };

	symtab_encode(symbols, &encoded);
	pthread_mutex_lock(&one_at_a_time);
	struct error *err = store_files(db, id, facts, &encoded);

	pthread_mutex_unlock(&one_at_a_time);
	return error_wrap(err, "images/%s", id);
}

bool db_image_exists(int db, const char *id)
{
	scoped(free_pointer) char *path = eformat("images/%s/" FACTS, id);

	return faccessat(db, path, F_OK, 0) == 0;
}

static struct error *load_block(int db, const char *id, const char *name, struct buf *file,
				struct buf *scratch, struct cursor *payload)
{
	scoped(free_pointer) char *path = eformat("images/%s/%s", id, name);

	TRY(file_read(db, path, BLOCK_LIMIT, file));
	struct cursor c = cursor_of(file);

	return error_wrap(block_get(&c, scratch, payload), "%s", path);
}

struct error *db_image_load_facts(int db, const char *id, struct buf *out)
{
	scoped(buf_release) struct buf file = { 0 };
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor payload;

	TRY(load_block(db, id, FACTS, &file, &scratch, &payload));
	buf_put(out, payload.data, payload.len);
	return NULL;
}

struct error *db_image_load_symbols(int db, const char *id, struct symtab *out)
{
	scoped(buf_release) struct buf file = { 0 };
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor payload;

	TRY(load_block(db, id, SYMBOLS, &file, &scratch, &payload));
	return error_wrap(symtab_decode(out, &payload), "images/%s/" SYMBOLS, id);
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
