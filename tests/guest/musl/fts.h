/* Stands in for Alpine's musl-fts, which Debian does not have. It can walk no tree. */
#pragma once

#include <sys/stat.h>

enum {
	FTS_COMFOLLOW = 1,
	FTS_LOGICAL = 2,
	FTS_NOCHDIR = 4,
	FTS_NOSTAT = 8,
	FTS_PHYSICAL = 16
};
enum {
	FTS_D = 1,
	FTS_DP,
	FTS_SKIP
};

typedef struct fts FTS;
typedef struct {
	char *fts_path, *fts_name;
	struct stat *fts_statp;
	int fts_errno, fts_level, fts_info;
} FTSENT;

FTS *fts_open(char *const *roots, int options, int (*compare)(const FTSENT **, const FTSENT **));
#define fts_read(tree) ((FTSENT *)0)
#define fts_set(tree, entry, order) ((void)0)
#define fts_close(tree) ((void)0)
