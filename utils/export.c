/* everprof export */
#include "libbase/file.h"
#include "libbase/text.h"
#include "pp/advice.h"
#include "pp/folded.h"
#include "utils/commands.h"
#include "utils/destination.h"
#include "utils/reading.h"

struct arguments {
	size_t format;
	const char *output;
};

static const struct cli_command command = {
	.name = "everprof export",
	.description =
		"Writes the selected samples for another tool. Folded stacks are what flame-graph\n"
		"tools read; they need a collection with --stacks fp.",
	.examples = "  everprof export --format folded --app nginx -o nginx.folded",
};

static struct error *set_format(void *field, const char *value)
{
	static const char *const names[] = { "folded" };

	return text_choose("format", value, names, ARRAY_LEN(names), field);
}

static const struct cli_option options[] = {
	{ "format", 0, "FORMAT", set_format, offsetof(struct arguments, format),
	  "folded (the default)" },
	{ "output", 'o', "FILE", cli_text, offsetof(struct arguments, output),
	  "write here instead of to standard output" },
	{ 0 },
};

static struct error *run(struct reading *reading, int argc, char **argv)
{
	struct arguments arguments = { 0 };
	struct buf *text = &reading->page.text;

	TRY(reading_parse(reading, &command, options, &arguments, argc, argv));
	TRY(reading_load(reading, FOLDED_NEEDS));
	TRY(folded_write(&reading->profile, text));
	advise_on_samples(&reading->profile);
	if (!arguments.output || streq(arguments.output, "-"))
		return NULL;
	scoped(destination_discard) struct destination file = { .fd = -1 };
	size_t size = text->len;

	text->len = 0;
	TRY(destination_open(arguments.output, &file));
	TRY(error_wrap(fd_write_all(file.fd, text->data, size), "%s", arguments.output));
	return destination_commit(&file);
}

int cmd_export(int argc, char **argv)
{
	struct reading reading = READING_INIT;

	return reading_finish(&reading, run(&reading, argc, argv));
}
