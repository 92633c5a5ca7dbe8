/* Setters for the options that several commands have. */
#pragma once

#include "libcli/options.h"

/* Appends the items of a comma-separated list to a struct texts. */
cli_setter append_list;
/* Appends a directory that exists to a struct texts. */
cli_setter append_directory;
/* Each stores a path in a `const char *`, after checking that the directory or file exists. */
cli_setter set_directory, set_file;
/* Stores the name of a ClickHouse cluster in a `const char *`. */
cli_setter set_cluster;
/* Appends OLD=NEW to a struct texts. */
cli_setter append_source_map;
/* Appends to a struct cpu_list. */
cli_setter append_cpus;
/* Parses text, csv or json into an enum format. */
cli_setter set_table_format;
/* Parses text or json into a bool, which is true for json. */
cli_setter set_json_or_text;
/* Parses a duration of at least 1ms into an int64_t of nanoseconds. */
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
