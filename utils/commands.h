/* The subcommands of `everprof`. Each gets its own name as argv[0], and gives the exit code. */
#pragma once

typedef int command_fn(int argc, char **argv);

command_fn cmd_start, cmd_stop, cmd_flush, cmd_mark, cmd_reset, cmd_status;
command_fn cmd_record, cmd_stat, cmd_events;
command_fn cmd_report, cmd_annotate, cmd_export, cmd_archive, cmd_history, cmd_check;
