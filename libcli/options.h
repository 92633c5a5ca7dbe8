/* Command lines, parsed by popt from tables that also give --help. */
#pragma once

#include "libbase/error.h"

/* Stores an option's value, which is NULL for one that takes none, and lives as long as argv. */
typedef struct error *cli_setter(void *field, const char *value);

struct cli_option {
	const char *name; /* NULL ends a table */
	char letter;
	/* In brackets if it is optional; in quotes if it is a list of words, which may be empty. */
	const char *argument; /* its name in the help; NULL for a flag */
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
	bool options_come_first; /* all from the first operand on belongs to another program */
	bool is_classic;	 /* takes -?, -v and --usage too, as OProfile's do */
};

cli_setter cli_ignore;
cli_setter cli_flag;	/* bool */
cli_setter cli_text;	/* const char * */
cli_setter cli_append;	/* struct texts */
cli_setter cli_count;	/* uint64_t */
cli_setter cli_percent; /* double */

/* Appends the operands to `operands`; where that is NULL, there must be none. For --help and
 * --version, it prints and exits. */
MUST_USE struct error *cli_parse(const struct cli_command *command, const struct cli_group *groups,
				 int argc, char **argv, struct texts *operands);
/* Whether cli_parse() has met this entry of a table. */
bool cli_was_given(const struct cli_option *option);
