/* The configuration file: one collection option a line, as `name = value`. */
#pragma once

#include "daemon/config/options.h"

struct config_line {
	const struct cli_option *option;
	size_t number;
};

struct config {
	char *path;		  /* absolute; NULL if there is no file */
	struct settings settings; /* they point into `text` */

	/* Private. */
	struct buf text;
	VEC(struct config_line) applied;
};

/* Gives the settings of the command line, and those of the file where that is silent. The file is
 * the one that --config names; else, with `by_default`, the system's if there is one. */
MUST_USE struct error *config_load(const struct settings *command_line, bool by_default,
				   struct config *out);
/* Has an error in using the settings name the line that its remedy concerns. Passes NULL through.
 */
MUST_USE struct error *config_blame(const struct config *config, struct error *err);
void config_release(struct config *config);
