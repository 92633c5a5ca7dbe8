/* everprof export */
#include "libbase/file.h"
#include "libbase/text.h"
#include "pp/advice.h"
#include "pp/calls/flame.h"
#include "utils/commands.h"
#include "utils/destination.h"
#include "utils/reading.h"

struct arguments {
	size_t format;
	const char *output;
	struct stack_choice stacks;
};

enum {
	UNCHOSEN,
	FOLDED,
	SVG
};

static const struct cli_command command = {
	.name = "everprof export",
	.description =
		"Writes the selected samples for another tool. Folded stacks are what flame-graph\n"
		"tools read; svg is a flame graph for a web browser.",
	.examples = "  everprof export --format folded --app nginx -o nginx.folded\n"
		    "  everprof export --since -1h -o flame.svg",
};

static struct error *set_format(void *field, const char *value)
{
	static const char *const names[] = { "folded", "svg" };

	TRY(text_choose("format", value, names, ARRAY_LEN(names), field));
	*(size_t *)field += FOLDED;
	return NULL;
}

static const struct cli_option options[] = {
	{ "format", 0, "FORMAT", set_format, offsetof(struct arguments, format),
	  "folded, or svg; the default is folded, unless the file's name ends in .svg" },
	{ "inline", 0, NULL, cli_flag, offsetof(struct arguments, stacks.inlines),
	  "make inlined functions frames" },
	{ "focus", 0, "GLOB", cli_append, offsetof(struct arguments, stacks.focus),
	  "only stacks that pass through these functions" },
	{ "hide", 0, "GLOB", cli_append, offsetof(struct arguments, stacks.hide),
	  "leave these functions out of stacks" },
	{ "output", 'o', "FILE", cli_text, offsetof(struct arguments, output),
	  "write here instead of to standard output" },
	{ 0 },
};

static struct error *run(struct reading *reading, struct arguments *arguments, int argc,
			 char **argv)
{
	scoped(folded_release) struct folded folded = { 0 };
	scoped(destination_discard) struct destination file = { .fd = -1 };
	scoped(buf_release) struct buf text = { 0 };

	reading->names_code = true;
	TRY(reading_parse(reading, &command, options, arguments, argc, argv));
	bool has_file = arguments->output && !streq(arguments->output, "-");
	struct buf *out = has_file ? &text : &reading->page.text;

	TRY(reading_load(reading, FOLDED_NEEDS | stacks_needs(&arguments->stacks)));
	TRY(folded_build(&reading->profile, &arguments->stacks, &folded));
	if (arguments->format ? arguments->format == SVG
			      : has_file && text_ends_with(arguments->output, ".svg"))
		flame_write(&reading->profile, &folded, out);
	else
		folded_write(&folded, out);
	advise_on_samples(&reading->profile);
	if (!has_file)
		return NULL;
	TRY(destination_open(arguments->output, &file));
	TRY(error_wrap(fd_write_all(file.fd, text.data, text.len), "%s", arguments->output));
	return destination_commit(&file);
}

int cmd_export(int argc, char **argv)
{
	struct arguments arguments = { 0 };
	struct reading reading = READING_INIT;
	int code = reading_finish(&reading, run(&reading, &arguments, argc, argv));

	stack_choice_release(&arguments.stacks);
	return code;
}
