/* Shared by the commands that read a database: parses the selection options, runs the query and
 * writes the output. */
#pragma once

#include "libcli/output.h"
#include "pp/format/style.h"
#include "pp/query/scan_timeline.h"

#define LOCAL_DATABASE "./everprof.db"

struct query_options {
	int argc;
	char **argv;
	struct query query;
	const char *since, *until;
	bool names_code;  /* set before parsing: the command takes --vmlinux and --split-unnamed */
	bool takes_fleet; /* set before parsing: --db may be a fleet's address */
	bool selects_later; /* set before parsing: the command takes no selection, and prints none
			     */
	/* Set before parsing: the words come from a request to the server. The database is already
	 * chosen, and no word is looked up in the file system. */
	bool is_request;
	struct output_settings output;
	struct symbolizer symbolizer;
	struct profile profile;
	struct timeline_scan *timeline; /* after query_options_run_timeline() */
	struct texts notes;
	struct page page;
};

static inline struct query_options query_options_init(int argc, char **argv)
{
	return (struct query_options){ argc, argv, .query.selection = SELECTION_DEFAULT };
}

/* Parses the shared options, and the command's own options into `own`. Then calls
 * query_options_resolve(). */
MUST_USE struct error *query_options_parse(struct query_options *q,
					   const struct cli_command *command,
					   const struct cli_option *options, void *own);
/* Like query_options_parse(), but does not resolve. For a command that has more to parse. */
MUST_USE struct error *query_options_parse_only(struct query_options *q,
						const struct cli_command *command,
						const struct cli_option *options, void *own);
/* The first step of query_options_resolve(), for a command that does the rest later. */
void query_options_choose_database(struct query_options *q);
/* Chooses the database and resolves the time range. Call it once all options are parsed. */
MUST_USE struct error *query_options_resolve(struct query_options *q);
/* Chooses --frames native, for `what` that needs machine addresses. */
MUST_USE struct error *query_options_need_native(struct query_options *q, const char *what);
MUST_USE struct error *query_options_run(struct query_options *q, struct needs needs);
MUST_USE struct error *query_options_run_timeline(struct query_options *q, unsigned keys);
/* See overview_load(). */
MUST_USE struct error *query_options_overview(struct query_options *q, size_t max_steps);
/* Writes the page, the notes and the error, in that order. Releases everything, and returns the
 * exit code. */
int query_options_finish(struct query_options *q, struct error *err);

/* Returns --db if it was given, else $EVERPROF_DB, else ./everprof.db if this user owns it, else
 * the daemon's database. */
const char *choose_database(const char *option);
/* Appends the names that a list of events may be stored under to a struct texts. */
cli_setter append_event;
/* --since, --until and --run, whose target is a struct query_options. */
extern const struct cli_option range_options[];
/* --frames, with the same target. */
extern const struct cli_option frames_option[];
