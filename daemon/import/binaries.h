/* Finds the binaries that provide the names for an imported recording. A file is used only if it is
 * shown to be the one that ran, or if the user offers it and nothing contradicts that. */
#pragma once

#include "daemon/images/load.h"
#include "daemon/import/origin.h"
#include "libdb/images/copy_lru.h"

/* Each may be NULL. */
struct binaries_options {
	const char *sysroot, *vmlinux, *kallsyms, *cache;
};

struct binaries {
	/* Set by the caller, and borrowed. */
	const struct binaries_options *options;
	struct perf_facts *facts;
	struct db_quota *db;
	struct texts *notes;
	struct origin origin;
	bool wants_tables;

	/* The kernel's mapping, once the recording has told of it. */
	char *anchor;		 /* a symbol; or NULL */
	uint64_t anchor_address; /* that symbol's address in the recording */
	struct mapping kernel;
	char kernel_build_id[PERF_BUILD_ID_TEXT];

	struct texts nameless; /* the images for which nothing was found */

	/* Private to daemon/import/. */
	struct worker worker;
	struct id_cache *id_cache;
	struct db_copy_lru *copy_lru;
	struct strpool keys;
	VEC(struct image_info *) info; /* by key */
};

void binaries_open(struct binaries *e);
void binaries_release(struct binaries *e);

/* Whether a build id that perf recorded matches the one found in a file. */
bool build_id_is(const char *recorded, const char *found);
/* Returns the path of a file in perf's build id cache, to be freed; or NULL. */
char *binaries_cached(const struct binaries *e, const char *build_id, const char *name);
/* Takes over the descriptor, and returns it if its file has that build id; otherwise -1. A mismatch
 * adds a note about `blamed`, unless that is NULL. */
int binaries_if_build(struct binaries *e, int candidate, const char *build_id, const char *blamed);
/* Opens `path`. Returns a descriptor if the file has that build id, or `build_id` is empty;
 * otherwise -1. With `blames`, a mismatch adds a note. */
int binaries_try(struct binaries *e, const char *path, const char *build_id, bool blames);
/* Like binaries_try(), but looks for a recorded path in the sysroot, on this machine and in perf's
 * build id cache. */
int binaries_find(struct binaries *e, const char *path, const char *build_id);
/* Takes over the descriptor. */
MUST_USE struct error *binaries_read(struct binaries *e, int fd, const char *path,
				     struct image_info *out);
void binaries_keep(struct binaries *e, const struct image_info *info, const char *name, int fd);
