/* The configuration file: one collection option a line, as `name = value`. */
#pragma once

#include "daemon/config/options.h"

struct config_line {
	const struct cli_option *option;
	size_t number;
};

struct config {
	char *path;		  /* absolute; NULL if there is no file */
	struct settings settings; /* its strings may point into `text` */

	/* Private. */
	struct buf text;
	VEC(struct config_line) applied;
};

/* Merges the settings of the command line with those of the file; the command line wins. The file
 * is the one that --config names, or else, with `by_default`, the system's file if it exists. */
MUST_USE struct error *config_load(const struct settings *command_line, bool by_default,
				   struct config *out);
/* If the error's remedy mentions an option that the file set, prefixes the error with that file and
 * line. Passes NULL through. */
MUST_USE struct error *config_blame(const struct config *config, struct error *err);
void config_release(struct config *config);
