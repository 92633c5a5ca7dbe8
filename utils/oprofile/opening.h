/* Shared by the op* commands that read samples: parses their options, and loads the sessions of a
 * profile specification into a struct op_arrangement. */
#pragma once

#include "libcli/options.h"
#include "pp/oprofile/arrangement.h"
#include "utils/import/binaries.h"

/* The suffix of a session that oparchive took from a database. */
#define NATIVE_ARCHIVE ".everprof"

struct opening {
	const char *session_dir;
	struct binary_search search;
	struct texts words; /* the words of the profile specification */
	bool excludes_dependent;
	struct op_choice choice;
	const char *output; /* a file instead of standard output */

	struct op_spec sides[2];
	struct texts archives; /* owns the paths that `search.archive` points to */
	struct op_arrangement arrangement;
	struct symbolizer symbolizer;
	struct buf command_line;
	struct buf text; /* the result */
};

/* -m, -D, -i and -e, whose target is a struct opening. */
extern const struct cli_option symbol_options[];

MUST_USE struct error *opening_parse(struct opening *opening, const struct cli_command *command,
				     const struct cli_group *own, int argc, char **argv);
/* Loads the sessions, and builds the arrangement. */
MUST_USE struct error *opening_load(struct opening *opening);
/* Writes the notes, then the result or the error. Releases everything, and returns the exit
 * code. */
int opening_finish(struct opening *opening, struct error *err);
