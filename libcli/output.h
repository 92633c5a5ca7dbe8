/* Standard output: paged and coloured on a terminal, plain anywhere else. */
#pragma once

#include "libbase/buf.h"
#include "libcli/options.h"

enum colour_choice {
	COLOUR_AUTO,
	COLOUR_ALWAYS,
	COLOUR_NEVER
};

struct output_settings {
	enum colour_choice colour;
	bool no_pager;
};

extern const struct cli_option output_options[];

bool output_has_colour(const struct output_settings *settings);
/* Writes the whole result, and waits for the pager, if any, to exit. */
MUST_USE struct error *output_write(const struct output_settings *settings, const struct buf *text);
