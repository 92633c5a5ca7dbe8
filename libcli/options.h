/* Parses command lines with popt, from tables that also produce --help. */
#pragma once

#include "libbase/error.h"

/* Stores an option's value. `value` is NULL for a flag, and lives as long as argv. */
typedef struct error *cli_setter(void *field, const char *value);

struct cli_option {
	const char *name; /* NULL ends a table */
	char letter;
	/* The value's name in the help, or NULL for a flag. Put it in brackets if the value is
	 * optional, or in quotes if it is a list of words, which may be empty. */
	const char *argument;
	cli_setter *set;
	size_t offset;	  /* of the field in the group's target */
	const char *help; /* NULL hides the option */
};

struct cli_group {
	const char *title; /* NULL ends a list */
	const struct cli_option *options;
	void *target;
};

struct cli_command {
	const char *name; /* as it is typed: "everprof report" */
	const char *operands;
	const char *description;
	const char *examples;
	bool options_come_first; /* options end at the first operand */
	bool is_classic;	 /* also accepts -?, -v and --usage, like OProfile */
};

cli_setter cli_ignore;
cli_setter cli_flag;	/* bool */
cli_setter cli_text;	/* const char * */
cli_setter cli_append;	/* struct texts */
cli_setter cli_count;	/* uint64_t */
cli_setter cli_percent; /* double */

/* Appends the operands to `operands`. If that is NULL, any operand is an error. For --help and
 * --version, prints the text and exits. */
MUST_USE struct error *cli_parse(const struct cli_command *command, const struct cli_group *groups,
				 int argc, char **argv, struct texts *operands);
/* Whether cli_parse() has seen this option on the command line. */
bool cli_was_given(const struct cli_option *option);
