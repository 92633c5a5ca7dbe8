/* Shared by the op* commands that read samples: parses their options, and loads the sessions of a
 * profile specification into a struct op_arrangement. */
#pragma once

#include "libcli/options.h"
#include "pp/oprofile/arrangement.h"
#include "utils/commands.h"
#include "utils/import/binaries.h"

/* The suffix of a session that oparchive took from a database. */
#define NATIVE_ARCHIVE ".everprof"

struct opening {
	bool takes_symbol_options; /* set before parsing: the command takes -m, -D, -i and -e */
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

/* Parses the shared options, and the command's own options into `own`. */
MUST_USE struct error *opening_parse(struct opening *opening, const struct cli_command *command,
				     const struct cli_option *options, void *own,
				     const struct invocation *call);
/* Loads the sessions, and builds the arrangement. */
MUST_USE struct error *opening_load(struct opening *opening);
/* Writes the notes and, unless `err` is set, the result. Releases everything, and returns the
 * error. */
MUST_USE struct error *opening_finish(struct opening *opening, struct error *err);
