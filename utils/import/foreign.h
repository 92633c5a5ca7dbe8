/* Reads a session as OProfile left it on disk: a tree of sample files, whose paths describe their
 * contents. */
#pragma once

#include "libbase/strpool.h"
#include "pp/oprofile/spec.h"
#include "utils/import/sample_file.h"

#define OP_SESSION_DIR "/var/lib/oprofile"

/* An image, as named in a sample file's path. */
struct foreign_name {
	const char *text; /* as reports show it */
	const char *anon; /* for memory without a file: the directory that stands for it; or NULL */
	bool is_kernels;
};

struct foreign_file {
	const char *path;
	struct op_key key;
	struct foreign_name image, callee; /* callee.text is NULL unless the file has arcs */
	struct sample_file samples;
};

/* A zeroed struct is an empty session. */
struct foreign_session {
	VEC(struct foreign_file) files;
	struct strpool strings; /* owns all texts */
	int64_t written;	/* the modification time of the newest file */
	uint64_t lost;
};

/* Reads the files that the specification selects. Those that cannot be read are named in `notes`.
 */
void foreign_read(const char *directory, const struct op_spec *spec, bool with_arcs,
		  struct foreign_session *out, struct texts *notes);
void foreign_release(struct foreign_session *session);
/* Returns true if the directory is a single session. */
bool foreign_is_session(const char *directory);
