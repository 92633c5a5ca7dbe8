/* everprof export: writes the selected samples as a flame graph, or in another tool's format. */
#include <fnmatch.h>
#include <unistd.h>

#include "libbase/text/text.h"
#include "pp/calls/flame.h"
#include "pp/export/export.h"
#include "pp/otlp/message.h"
#include "pp/query/advice.h"
#include "utils/commands.h"
#include "utils/common/output_file.h"
#include "utils/common/query_options.h"

static struct error *write_folded(const struct profile *profile, const struct stack_choice *choice,
				  struct buf *out)
{
	scoped(folded_release) struct folded folded = { 0 };

	TRY(folded_build(profile, choice, &folded));
	folded_write(&folded, out);
	return NULL;
}

static struct error *write_svg(const struct profile *profile, const struct stack_choice *choice,
			       struct buf *out)
{
	scoped(folded_release) struct folded folded = { 0 };

	TRY(folded_build(profile, choice, &folded));
	flame_write(profile, &folded, out);
	return NULL;
}

static const struct exporter {
	const char *name;
	export_writer *write; /* NULL if it has `guide` instead */
	unsigned keys;
	const char *files[3]; /* globs of output file names that imply this format */
	optimiser_writer *guide;
} exporters[] = {
	{ "folded", write_folded, FOLDED_KEYS, .files = { NULL } },
	{ "svg", write_svg, FOLDED_KEYS, .files = { "*.svg" } },
	{ "pprof", pprof_write, PPROF_KEYS, .files = { "*.pprof", "*.pb.gz", "*.pgo" } },
	{ "otlp", otlp_write, OTLP_KEYS, .files = { "*.otlp", "*.otlp.pb" } },
	{ "speedscope", speedscope_write, SPEEDSCOPE_KEYS, .files = { "*.speedscope.json" } },
	{ "callgrind", callgrind_write, CALLGRIND_KEYS,
	  .files = { "callgrind.out*", "*.callgrind" } },
	{ "llvm", NULL, OPTIMISER_KEYS, { NULL }, llvm_write },
	{ "bolt", NULL, OPTIMISER_KEYS, { "*.fdata" }, bolt_write },
};

struct arguments {
	const struct exporter *exporter;
	const char *output;
	struct stack_choice stacks;
};

static const struct cli_command command = {
	.name = "everprof export",
	.description =
		"Writes the selected samples for another tool: folded stacks, a flame graph, or\n"
		"a profile for pprof, OpenTelemetry, speedscope, KCachegrind,\n"
		"go build -pgo, clang -fprofile-sample-use or BOLT.",
	.examples = "  everprof export --format folded --app nginx -o nginx.folded\n"
		    "  everprof export --since -1h -o flame.svg\n"
		    "  everprof export --format pprof -o cpu.pb.gz\n"
		    "  everprof export --format llvm --image server -o server.prof",
};

static struct error *set_format(void *field, const char *value)
{
	const char *names[ARRAY_LEN(exporters)];
	size_t found;

	for (size_t i = 0; i < ARRAY_LEN(exporters); i++)
		names[i] = exporters[i].name;
	TRY(text_choose("format", value, names, ARRAY_LEN(names), &found));
	*(const struct exporter **)field = &exporters[found];
	return NULL;
}

static const struct exporter *exporter_for(const char *path)
{
	for (const struct exporter *each = exporters; each < exporters + ARRAY_LEN(exporters);
	     each++) {
		for (size_t i = 0; i < ARRAY_LEN(each->files) && each->files[i]; i++) {
			if (fnmatch(each->files[i], path_base(path), FNM_CASEFOLD) == 0)
				return each;
		}
	}
	return exporters;
}

static const struct cli_option options[] = {
	{ "format", 0, "FORMAT", set_format, offsetof(struct arguments, exporter),
	  "folded, svg, pprof, otlp, speedscope, callgrind, llvm or bolt; by default what the file's name suggests, or folded" },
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

static bool is_protobuf(const struct exporter *exporter)
{
	return exporter->write == pprof_write || exporter->write == otlp_write;
}

static struct needs needs_of(const struct exporter *exporter, const struct stack_choice *choice,
			     const struct selection *selection)
{
	struct needs needs = stacks_needs(choice);

	needs.keys |= exporter->keys;
	/* Labels have the kinds of waits. Without a selection, this key would select waiting. */
	if (exporter->write == otlp_write && (selection->events.len || selection->waits))
		needs.keys |= BY_LABELS;
	/* Their frames stay whole, and list what was inlined into them. */
	if (is_protobuf(exporter))
		needs.inlining = INLINING_LISTED;
	return needs;
}

/* Takes the branch records if there are any, unless an event is named. */
static struct error *run_for_optimiser(struct query_options *q, const struct stack_choice *choice)
{
	struct texts *events = &q->query.selection.events;

	if (choice->focus.len || choice->hide.len)
		return error_remedy(error_usage("a profile for an optimiser has no stacks"),
				    "leave out --focus and --hide");
	TRY(query_options_need_native(q, "a profile for an optimiser"));
	if (events->len)
		return query_options_run(q, (struct needs){ .keys = OPTIMISER_KEYS });
	texts_add(events, DB_BRANCH_RECORDS "*");
	TRY(query_options_run(q, (struct needs){ .keys = OPTIMISER_KEYS | BY_STACK }));
	if (q->profile.buckets.len)
		return NULL;
	profile_release(&q->profile);
	q->profile = (struct profile){ 0 };
	texts_release(events);
	return query_options_run(q, (struct needs){ .keys = OPTIMISER_KEYS });
}

static void arguments_release(struct arguments *arguments)
{
	stack_choice_release(&arguments->stacks);
}

struct error *cmd_export(struct query_options *q)
{
	scoped(arguments_release) struct arguments arguments = { 0 };
	scoped(buf_release) struct buf text = { 0 };
	const struct profile *profile = &q->profile;

	q->names_code = q->takes_fleet = true;
	TRY(query_options_parse(q, &command, options, &arguments));
	bool has_file = arguments.output && !streq(arguments.output, "-");
	const struct exporter *exporter =
		arguments.exporter ?: exporter_for(has_file ? arguments.output : "");

	if (is_protobuf(exporter) && !has_file && isatty(STDOUT_FILENO))
		return error_remedy(error_usage("%s's format is not text", exporter->name),
				    "add -o cpu%s", exporter->files[0] + 1);
	q->query.is_lenient = true; /* a label that was not recorded is left out */
	TRY(exporter->guide ? run_for_optimiser(q, &arguments.stacks)
			    : query_options_run(q, needs_of(exporter, &arguments.stacks,
							    &q->query.selection)));
	struct buf *out = has_file ? &text : &q->page.text;
	struct error *err = exporter->write ? exporter->write(profile, &arguments.stacks, out)
					    : exporter->guide(profile, &q->symbolizer, out);

	if ((exporter->keys & BY_STACK) && profile->events.len <= 1 && profile->coverage.slices &&
	    !(profile->coverage.flags_all & DB_HAS_STACKS))
		texts_add(&q->notes,
			  "samples that were collected with '--stacks none' have no callers");
	advise_on_samples(profile, &q->notes);
	return err || !has_file ? err : output_file_write(arguments.output, &text);
}
