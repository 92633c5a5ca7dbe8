/* Where the names for a recording come from. A file gives them only if it is shown to be the one
 * that ran, or if the user offers it and nothing speaks against it. */
#pragma once

#include "daemon/images/load.h"
#include "daemon/import/origin.h"
#include "libdb/images/copy_lru.h"

/* Each may be NULL. */
struct evidence_options {
	const char *sysroot, *vmlinux, *kallsyms, *cache;
};

struct evidence {
	/* Given, and borrowed. */
	const struct evidence_options *options;
	struct perf_facts *facts;
	struct db_space *db;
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
	struct memo *memo;
	struct db_ledger *ledger;
	struct strpool keys;
	VEC(struct learnt *) learnt; /* by key */
};

void evidence_open(struct evidence *e);
/* A learnt_fn. */
const struct learnt *evidence_learn(void *evidence, struct mapped_file *file);
void evidence_release(struct evidence *e);

/* For kernel.c. */
bool build_id_is(const char *recorded, const char *found);
/* A file in perf's cache of build ids, to be freed; or NULL. */
char *evidence_cached(const struct evidence *e, const char *build_id, const char *name);
/* Gives a descriptor if the file has that build id, or that is empty; else -1. With `blames`,
 * another build is a note. */
int evidence_try(struct evidence *e, const char *path, const char *build_id, bool blames);
/* The same for a path of the recording, in the sysroot, the cache and on this machine. */
int evidence_find(struct evidence *e, const char *path, const char *build_id);
/* Takes over the descriptor. */
MUST_USE struct error *evidence_read(struct evidence *e, int fd, const char *path,
				     struct learnt *out);
void evidence_keep(struct evidence *e, const struct learnt *learnt, const char *name, int fd);
