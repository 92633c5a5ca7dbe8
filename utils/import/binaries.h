/* Finding and reading the images of a session that OProfile wrote. It kept no more of them than a
 * path and a time. */
#pragma once

#include "libdb/format/tables.h"
#include "libimage/digest.h"
#include "libimage/image.h"
#include "utils/import/foreign.h"

struct binary_search {
	const char *archive, *root; /* prefixes; or NULL */
	struct texts trees;	    /* searched by base name */
	bool is_classic;	    /* symbols follow OProfile's rules */
};

struct binary {
	struct foreign_name name;
	uint64_t mtime; /* that the sample files expect; 0 for any */
	uint64_t anon_start;
	VEC(uint64_t) keys; /* of its samples */
	bool is_doubtful;   /* they expect several times, so several builds are mixed up */

	/* Once it is read. Without `id`, it has no names. */
	char *found;
	char *debug; /* its debug file; or NULL */
	char id[IMAGE_ID_TEXT];
	enum db_image_kind kind;
	struct image_facts facts;
	struct symtab symbols;
	uint64_t shift;	  /* to be added to a key */
	bool has_offsets; /* that is then an offset in the file, not an address */
	uint64_t base;	  /* of a kernel whose addresses are offsets */
};

/* Why it gets no names goes into `notes`. `written` is when the samples were. */
void binary_read(struct binary *binary, const struct binary_search *search, int64_t written,
		 struct worker *worker, struct texts *notes);
/* DB_NO_ADDRESS for a key that is in no code. */
uint64_t binary_address(const struct binary *binary, uint64_t key);
void binary_release(struct binary *binary);
