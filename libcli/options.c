#include "libcli/options.h"

#include <popt.h>
#include <stdio.h>

#include "libbase/text/text.h"

#define HELP_INDENT 28
#define HELP_WIDTH 80

struct entry {
	const struct cli_option *option;
	void *target;
};

struct parser {
	const struct cli_command *command;
	VEC(struct entry) entries;
	VEC(struct poptOption) table;
	poptContext context;
};

enum {
	HELP = 1,
	VERSION_WANTED,
	FIRST_ENTRY
};

/* Option values are never freed, so setters may keep pointers to them. */
static struct texts values;
static VEC(const struct cli_option *) given;

struct error *cli_ignore(void *field, const char *value)
{
	(void)field, (void)value;
	return NULL;
}

struct error *cli_flag(void *field, const char *value)
{
	(void)value;
	*(bool *)field = true;
	return NULL;
}

struct error *cli_text(void *field, const char *value)
{
	*(const char **)field = value;
	return NULL;
}

struct error *cli_append(void *field, const char *value)
{
	vec_add((struct texts *)field, estrdup(value));
	return NULL;
}

struct error *cli_count(void *field, const char *value)
{
	return parse_integer(value, 0, UINT32_MAX, field);
}

struct error *cli_percent(void *field, const char *value)
{
	char *end;
	double percent = strtod(value, &end);

	if (end == value || (*end && !streq(end, "%")) || !(percent >= 0 && percent <= 100))
		return error_usage("'%s' is not a percentage from 0 to 100, such as 0.5", value);
	*(double *)field = percent;
	return NULL;
}

static void print_option(const struct cli_option *option)
{
	int column = option->letter ? printf("  -%c, ", option->letter) : printf("      ");

	column += printf("--%s%s%s", option->name, option->argument ? " " : "",
			 option->argument ? option->argument : "");
	for (const char *word = option->help; *word; word += strspn(word, " ")) {
		int len = (int)strcspn(word, " ");

		if (column + 1 + len > HELP_WIDTH ||
		    (word == option->help && column >= HELP_INDENT - 1))
			column = printf("\n") - 1;
		column += printf("%*s%.*s", MAX(HELP_INDENT - column, 1), "", len, word);
		word += len;
	}
	putchar('\n');
}

static void print_help(const struct cli_command *command, const struct cli_group *groups)
{
	scoped(free_pointer) char *page = estrdup(command->name);
	char *space = strchr(page, ' ');

	printf("Usage: %s [options]%s%s\n\n%s\n", command->name, command->operands ? " " : "",
	       command->operands ? command->operands : "", command->description);
	for (; groups->title; groups++) {
		if (*groups->title)
			printf("\n%s:\n", groups->title);
		for (const struct cli_option *option = groups->options; option->name; option++) {
			if (option->help)
				print_option(option);
		}
	}
	if (space)
		*space = '-';
	printf("\nExamples:\n%s\n\nMore: man %s\n", command->examples, page);
}

static void parser_release(struct parser *parser)
{
	poptFreeContext(parser->context);
	vec_release(&parser->entries);
	vec_release(&parser->table);
}

static bool is_optional(const struct cli_option *option)
{
	return *option->argument == '[';
}

static void build_table(struct parser *parser, const struct cli_group *groups)
{
	for (; groups->title; groups++) {
		for (const struct cli_option *option = groups->options; option->name; option++) {
			vec_add(&parser->table,
				{ .longName = option->name,
				  .shortName = option->letter,
				  .argInfo = !option->argument ? POPT_ARG_NONE
					     : is_optional(option)
						     ? POPT_ARG_STRING | POPT_ARGFLAG_OPTIONAL
						     : POPT_ARG_STRING,
				  .val = FIRST_ENTRY + (int)parser->entries.len });
			vec_add(&parser->entries, { option, groups->target });
		}
	}
	/* Last, so that a command's own letters win. */
	vec_add(&parser->table, { .longName = "help", .shortName = 'h', .val = HELP });
	vec_add(&parser->table, { .longName = "version",
				  .shortName = parser->command->is_classic ? 'v' : 0,
				  .val = VERSION_WANTED });
	for (const char *letter = "?u"; parser->command->is_classic && *letter; letter++)
		vec_add(&parser->table, { .longName = "usage", .shortName = *letter, .val = HELP });
	vec_add(&parser->table, { 0 });
}

static struct error *explain(const struct parser *parser, int code)
{
	const char *typed = poptBadOption(parser->context, POPT_BADOPTION_NOALIAS);
	const char *name = typed + strspn(typed, "-");
	scoped(free_pointer) char *word = estrndup(name, strcspn(name, "="));
	scoped(free_pointer) const char **names = ecalloc(parser->table.len, sizeof(*names));
	struct error *err = code == POPT_ERROR_BADOPT ? error_usage("unknown option '%s'", typed)
			    : code == POPT_ERROR_NOARG
				    ? error_usage("%s needs a value", typed)
				    : error_usage("%s: %s", typed, poptStrerror(code));

	for (size_t i = 0; i + 1 < parser->table.len; i++)
		names[i] = parser->table.at[i].longName;
	const char *nearest = text_nearest(word, names, parser->table.len - 1);

	if (code == POPT_ERROR_BADOPT && nearest && strlen(word) > 1)
		return error_remedy(err, "did you mean '--%s'? See '%s --help'", nearest,
				    parser->command->name);
	return error_remedy(err, "see '%s --help'", parser->command->name);
}

static struct error *apply(const struct parser *parser, const struct entry *entry)
{
	const struct cli_option *option = entry->option;
	const char *value =
		option->argument ? *vec_add(&values, poptGetOptArg(parser->context)) : NULL;
	bool needs_value = option->argument && !is_optional(option);
	struct error *err = needs_value && (!value || (!*value && *option->argument != '\''))
				    ? error_usage("the value is empty")
				    : option->set((char *)entry->target + option->offset, value);

	vec_add(&given, option);
	if (err && !err->remedy && err->kind == ERROR_USAGE)
		err = error_remedy(err, "see '%s --help'", parser->command->name);
	return error_wrap(err, "--%s", option->name);
}

bool cli_was_given(const struct cli_option *option)
{
	vec_each(other, &given) {
		if (*other == option)
			return true;
	}
	return false;
}

struct error *cli_parse(const struct cli_command *command, const struct cli_group *groups, int argc,
			char **argv, struct texts *operands)
{
	scoped(parser_release) struct parser parser = { .command = command };
	int code;

	build_table(&parser, groups);
	parser.context = poptGetContext(
		NULL, argc, (void *)argv, parser.table.at,
		POPT_CONTEXT_NO_EXEC |
			(command->options_come_first ? POPT_CONTEXT_POSIXMEHARDER : 0));
	while ((code = poptGetNextOpt(parser.context)) >= FIRST_ENTRY)
		TRY(apply(&parser, &parser.entries.at[code - FIRST_ENTRY]));
	if (code == HELP)
		print_help(command, groups);
	else if (code == VERSION_WANTED)
		puts(PACKAGE_STRING);
	if (code > 0)
		exit(EXIT_SUCCESS);
	if (code < -1)
		return explain(&parser, code);
	for (const char *operand; (operand = poptGetArg(parser.context));) {
		if (!operands)
			return error_remedy(error_usage("unexpected argument '%s'", operand),
					    "see '%s --help'", command->name);
		vec_add(operands, estrdup(operand));
	}
	return NULL;
}
