/* Finds the perf map or the jitdump of a process, and decides whether to trust it. */
#pragma once

#include <sys/stat.h>

#include "daemon/proc/mapping.h"
#include "libimage/jit/jit.h"

struct jit_files {
	enum jit_format format;
	int fd;	 /* or -1 */
	int tmp; /* the process's /tmp, in which a map may yet appear; or -1 */
	char name[64];
	uid_t user;
	int64_t born_at; /* monotonic */
	/* The inode of a map that was seen to be no older than the process. It is remembered
	 * because a clock step could later make the map look older. */
	ino_t own_map;
	/* A fork without a file of its own may run the code that these processes have listed. */
	struct jit_forebear {
		uint32_t pid;
		int64_t born_at;
	} forebears[CANDIDATE_COUNT - CANDIDATE_PARENT];
	bool is_inherited; /* other processes write to the open file, so its order proves nothing */
	int64_t map_born_at; /* when the process that the open map is named after started */
	/* For an import. */
	bool is_recorded, has_other_clock;
	bool is_vouched; /* the user has said where it is, so its owner and times do not matter */
	int64_t wall_offset;
};

/* `file` stands for the process's JIT code. This may block. Returns false, with nothing to close,
 * if there is nowhere to look. */
bool jit_files_open(const struct mapped_file *file, struct jit_files *out);
/* Where an import finds such files. */
struct jit_recording {
	const char *root;
	bool is_vouched, has_other_clock;
	int64_t wall_offset;
};

/* Like jit_files_open(), for a process of a recording. */
bool jit_files_open_recorded(const struct jit_recording *recording, const struct mapped_file *file,
			     struct jit_files *out);
/* Looks for a newer map, and checks the file that is open. With no file, it succeeds and `st` is
 * all zeroes. `ended_at` is 0 for a process that still runs. */
MUST_USE struct error *jit_files_check(struct jit_files *files, int64_t ended_at, struct stat *st);
void jit_files_close(struct jit_files *files);
