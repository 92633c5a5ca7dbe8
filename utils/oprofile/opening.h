/* What the op* commands that read samples share: their options, and the way from a profile
 * specification to a view. */
#pragma once

#include "libcli/options.h"
#include "pp/oprofile/arrangement.h"
#include "utils/import/binaries.h"

#define NATIVE_ARCHIVE \
	".everprof" /* after the name of a session that oparchive took from a database */

struct opening {
	const char *session_dir;
	struct binary_search search;
	struct texts words; /* of the specification */
	bool excludes_dependent;
	struct op_choice choice;
	const char *output; /* a file instead of standard output */

	struct op_spec sides[2];
	struct texts archives; /* owns the prefixes */
	struct op_arrangement arrangement;
	struct symbolizer symbolizer;
	struct buf command_line;
	struct buf text; /* the result */
};

/* -m, -D, -i and -e, whose target is a struct opening. */
extern const struct cli_option symbol_options[];

MUST_USE struct error *opening_parse(struct opening *opening, const struct cli_command *command,
				     const struct cli_group *own, int argc, char **argv);
/* Loads the sessions, and builds the view. */
MUST_USE struct error *opening_load(struct opening *opening);
/* Writes the notes, and the result or the error; releases all; gives the exit code. */
int opening_finish(struct opening *opening, struct error *err);
