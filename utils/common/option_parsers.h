/* Setters for the options that several commands have. */
#pragma once

#include "libcli/options.h"

/* Appends the items of a comma-separated list to a struct texts. */
cli_setter append_list;
/* Appends a directory that exists to a struct texts. */
cli_setter append_directory;
/* Each sets a `const char *` to one that exists. */
cli_setter set_directory, set_file;
/* The name of one of ClickHouse's clusters, into a `const char *`. */
cli_setter set_cluster;
/* Appends OLD=NEW to a struct texts. */
cli_setter append_source_map;
/* Appends to a struct cpu_list. */
cli_setter append_cpus;
/* An enum format. */
cli_setter set_table_format;
/* A --format of text or json, into a bool. */
cli_setter set_json_or_text;
/* A duration of 1ms or more, into an int64_t. */
cli_setter set_span;
/* --source-dir and --source-map, for a table whose target holds annotate_settings at that offset.
 */
#define SOURCE_OPTIONS(offset)                                                      \
	{ "source-dir",                                                             \
	  0,                                                                        \
	  "DIR",                                                                    \
	  append_directory,                                                         \
	  (offset) + offsetof(struct annotate_settings, source_dirs),               \
	  "also look for sources below DIR" },                                      \
	{                                                                           \
		"source-map", 0, "OLD=NEW", append_source_map,                      \
			(offset) + offsetof(struct annotate_settings, source_maps), \
			"read sources that were under OLD from NEW"                 \
	}
