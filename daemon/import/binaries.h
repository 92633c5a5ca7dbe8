/* Where the names for a recording come from. A file gives them only if it is shown to be the one
 * that ran, or if the user offers it and nothing speaks against it. */
#pragma once

#include "daemon/images/load.h"
#include "daemon/import/origin.h"
#include "libdb/images/copy_lru.h"

/* Each may be NULL. */
struct binaries_options {
	const char *sysroot, *vmlinux, *kallsyms, *cache;
};

struct binaries {
	/* Given, and borrowed. */
	const struct binaries_options *options;
	struct perf_facts *facts;
	struct db_quota *db;
	struct texts *notes;
	struct origin origin;
	bool wants_tables;

	/* The kernel's mapping, once the recording has told of it. */
	char *anchor;		 /* a symbol; or NULL */
	uint64_t anchor_address; /* where that was */
	struct mapping kernel;
	char kernel_build_id[PERF_BUILD_ID_TEXT];

	struct texts nameless; /* the images for which nothing was found */

	/* For the files of this directory. */
	struct worker worker;
	struct id_cache *id_cache;
	struct db_copy_lru *copy_lru;
	struct strpool keys;
	VEC(struct image_info *) info; /* by key */
};

void binaries_open(struct binaries *e);
void binaries_release(struct binaries *e);

/* Whether a build id that perf recorded is this one. */
bool build_id_is(const char *recorded, const char *found);
/* A file in perf's cache of build ids, to be freed; or NULL. */
char *binaries_cached(const struct binaries *e, const char *build_id, const char *name);
/* Takes over the descriptor, and returns it if its file has that build id; otherwise -1. Another
 * build is a note about `blamed`, unless that is NULL. */
int binaries_if_build(struct binaries *e, int candidate, const char *build_id, const char *blamed);
/* Gives a descriptor if the file has that build id, or that is empty; else -1. With `blames`,
 * another build is a note. */
int binaries_try(struct binaries *e, const char *path, const char *build_id, bool blames);
/* The same for a path of the recording, in the sysroot, the cache and on this machine. */
int binaries_find(struct binaries *e, const char *path, const char *build_id);
/* Takes over the descriptor. */
MUST_USE struct error *binaries_read(struct binaries *e, int fd, const char *path,
				     struct image_info *out);
void binaries_keep(struct binaries *e, const struct image_info *info, const char *name, int fd);
