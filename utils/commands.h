/* The subcommands of `everprof`, and the commands that are links to it. main() prints the error
 * that a command returns, and chooses the exit code. */
#pragma once

#include "libbase/error.h"

struct invocation {
	int argc;
	char **argv;	    /* argv[0] is the command's name */
	struct texts notes; /* printed as warnings, before the error */
	int code;	    /* if not 0, the exit code */
};

struct query_options;

typedef struct error *command_fn(struct invocation *call);
/* A command that reads a database. main() passes its result to query_options_finish(). */
typedef struct error *query_command_fn(struct query_options *q);

command_fn cmd_start, cmd_stop, cmd_flush, cmd_mark, cmd_reset, cmd_status;
command_fn cmd_record, cmd_stat, cmd_events, cmd_import, cmd_push, cmd_relay;
command_fn cmd_opcontrol, cmd_operf, cmd_ocount, cmd_ophelp;
command_fn cmd_opreport, cmd_opannotate, cmd_opgprof, cmd_oparchive, cmd_opimport;
query_command_fn cmd_report, cmd_annotate, cmd_export, cmd_archive, cmd_history, cmd_check;
query_command_fn cmd_samples, cmd_c2c, cmd_diff, cmd_changes, cmd_view, cmd_serve, cmd_top;
