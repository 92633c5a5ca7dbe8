/* Finds and reads the images of an OProfile session. OProfile recorded only the path and
 * modification time of each. */
#pragma once

#include "libdb/format/tables.h"
#include "libimage/digest.h"
#include "libimage/image.h"
#include "utils/import/foreign.h"

struct binary_search {
	const char *archive, *root; /* path prefixes, or NULL */
	struct texts trees;	    /* directories in which to search by base name */
	bool is_classic;	    /* symbols follow OProfile's rules */
};

struct binary {
	struct foreign_name name;
	uint64_t mtime; /* the modification time that the sample files expect; 0 for any */
	uint64_t anon_start;
	VEC(uint64_t) keys; /* the keys of its samples */
	bool is_doubtful;   /* the sample files disagree on mtime, so builds are mixed */

	/* Set by binary_read(). If `id` is empty, the binary has no symbols. */
	char *found;
	char *debug; /* its debug file; or NULL */
	char id[IMAGE_ID_TEXT];
	enum db_image_kind kind;
	struct image_facts facts;
	struct symtab symbols;
	uint64_t shift;	  /* to be added to a key */
	bool has_offsets; /* key + shift is an offset in the file, not an address */
	uint64_t base;	  /* the base address of a kernel whose addresses are offsets */

	uint32_t image; /* for the caller: its number in the database */
};

/* Finds and reads the binary. If it gets no symbols, the reason is added to `notes`. `written` is
 * the time at which the sample files were written. */
void binary_read(struct binary *binary, const struct binary_search *search, int64_t written,
		 struct worker *worker, struct texts *notes);
/* Returns the address for a sample's key, or DB_NO_ADDRESS if the key lies outside the code. */
uint64_t binary_address(const struct binary *binary, uint64_t key);
void binary_release(struct binary *binary);
