/* Reads an image, and stores its facts, symbols and unwind table in the database. These calls may
 * block. */
#pragma once

#include "daemon/files/image_file.h"
#include "daemon/sources/frame_source.h"
#include "daemon/sources/script/line_index.h"
#include "libdb/images/copy_lru.h"
#include "libimage/digest.h"
#include "libimage/image.h"
#include "libimage/unwind/table.h"

struct image_info {
	char id[DB_ID_TEXT];	  /* empty if the content could not be read */
	struct image_facts facts; /* without segments if it could not be understood */
	bool stored;		  /* its symbols are in the database */
	bool worth_retrying;
	bool is_too_large; /* the worker could make its table, but not list its symbols */
	bool is_linked;	   /* a kernel that uses its file's addresses, as a program does */
	bool is_newer;	   /* a source file that changed after its process had started */
	bool wants_table;  /* set by the caller before loading */
	struct unwind_table table;
	struct line_index lines; /* of a script whose frames have places in its text */
	struct db_quota *pinned_in;
	/* For code that a frame source names; the other members are then unused. */
	struct frame_capture *capture;
};

/* The loaders fill in as much as they can, even when they fail. A file that is not ELF is no
 * error. */
MUST_USE struct error *image_load_file(struct db_quota *db, struct id_cache *id_cache,
				       struct worker *worker, struct image_file *found,
				       const char *path, struct image_info *out);
/* For a file that has a `member`. That is also copied, since no report could find it elsewhere. */
MUST_USE struct error *image_load_member(struct db_copy_lru *copy_lru, struct id_cache *id_cache,
					 struct worker *worker, struct image_file *found,
					 const char *path, struct image_info *out);
/* For a jitdump, which gives only an unwind table. */
MUST_USE struct error *image_load_dump(struct worker *worker, int fd, struct image_info *out);
/* For the kernel itself, a module or a BPF program. The offset of the kernel's segment is where it
 * was loaded. */
MUST_USE struct error *image_load_kernel_code(struct db_quota *db, const struct mapped_file *file,
					      struct image_info *out);
/* Stores an image whose id and facts are set, unless the database has it. */
MUST_USE struct error *image_store_symbols(struct db_quota *db, const struct symtab *symbols,
					   struct image_info *out);
void image_info_release(struct image_info *info);
