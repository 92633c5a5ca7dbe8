/* Finds out, on threads of its own, which content each sampled file had. A content is read once for
 * as long as its device, inode, size, change time and medium stay the same. */
#pragma once

#include "daemon/images/load.h"
#include "libdb/images/copy_lru.h"

struct catalog;

/* `db` is borrowed. */
NOT_NULL struct catalog *catalog_new(struct db_space *db);
/* Accepts NULL. Gives false if a thread is stuck, which may then still use `db`. */
bool catalog_free(struct catalog *catalog);
/* Each is borrowed. */
struct db_ledger *catalog_ledger(struct catalog *catalog);
struct jit_book *catalog_jit_book(struct catalog *catalog);
/* Never blocks. Work begins when the requests are submitted, so that it can take a whole batch
 * of samples into account. Call both from one thread. */
void catalog_request(struct catalog *catalog, struct mapped_file *file);
void catalog_submit(struct catalog *catalog);
/* When a file last turned out to be new, or gone; at first, when the catalog was made. */
int64_t catalog_surprised_at(struct catalog *catalog);
/* Waits for a requested file, but not for ever: files awaited with one `begun` share their time.
 * Gives NULL if nothing could be learnt; the result lives as long as the file. */
const struct learnt *catalog_await(struct catalog *catalog, struct mapped_file *file,
				   int64_t begun);
/* Images that are read from now on get unwind tables, while all of them fit in so many bytes. */
void catalog_want_tables(struct catalog *catalog, size_t budget);
/* Never blocks. Gives false while a requested file is being read. */
bool catalog_table(struct catalog *catalog, struct mapped_file *file,
		   const struct unwind_table **out);
/* Counts a slice's samples of a file that was awaited, towards its claim to a copy. */
void catalog_count(struct catalog *catalog, struct mapped_file *file, uint64_t samples);
/* Stores what a slice that began at `start` still needs. Call it from the thread that awaits. */
void catalog_end_slice(struct catalog *catalog, int64_t start);
/* Gives the copies under way a moment to finish. Tells whether there were any, and they did. */
bool catalog_await_copies(struct catalog *catalog);
/* Forgets every content, after the database has. */
void catalog_clear(struct catalog *catalog);
/* Forgets the contents that nothing maps, so that the database may too. */
void catalog_trim(struct catalog *catalog);
/* Moves out the warnings so far. */
void catalog_take_notes(struct catalog *catalog, struct texts *notes);
