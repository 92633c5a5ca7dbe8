/* The subcommands of `everprof`, and the commands that are links to it. Each gets its own name as
 * argv[0], and returns the exit code. */
#pragma once

typedef int command_fn(int argc, char **argv);

command_fn cmd_start, cmd_stop, cmd_flush, cmd_mark, cmd_reset, cmd_status;
command_fn cmd_record, cmd_stat, cmd_events, cmd_import;
command_fn cmd_opcontrol, cmd_operf, cmd_ocount, cmd_ophelp;
command_fn cmd_opreport, cmd_opannotate, cmd_opgprof, cmd_oparchive, cmd_opimport;
command_fn cmd_report, cmd_annotate, cmd_export, cmd_archive, cmd_history, cmd_check;
command_fn cmd_samples, cmd_c2c, cmd_diff, cmd_changes, cmd_view, cmd_top, cmd_push, cmd_relay;
