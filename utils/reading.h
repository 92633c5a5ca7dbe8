/* What the commands that read a database share: the selection options, and the way out. */
#pragma once

#include "libcli/output.h"
#include "pp/format/style.h"
#include "pp/query/profile.h"

#define LOCAL_DATABASE "./everprof.db"

struct reading {
	struct query query;
	struct output_settings output;
	struct profile profile;
	struct page page;
};

#define READING_INIT ((struct reading){ .query.selection = SELECTION_DEFAULT })

/* Parses the command's own options, into `own`, beside the shared ones. */
MUST_USE struct error *reading_parse(struct reading *reading, const struct cli_command *command,
				     const struct cli_option *options, void *own, int argc,
				     char **argv);
MUST_USE struct error *reading_load(struct reading *reading, unsigned needs);
/* Writes the page, the notes and the error, in that order; releases all; gives the exit code. */
int reading_finish(struct reading *reading, struct error *err);

/* --db if it was given, else $EVERPROF_DB, else ./everprof.db if that is ours, else the daemon's.
 */
const char *reading_database(const char *option);
/* Appends a directory that exists to a struct texts. */
cli_setter append_directory;
