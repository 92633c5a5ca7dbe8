/* opannotate: shows annotated source or instructions in OProfile's layout. */
#include "pp/oprofile/listing/annotation.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/oprofile/opening.h"

struct arguments {
	struct opening opening;
	struct op_annotation annotation;
	bool assembly;
	struct texts bases, objdump;
};

static const struct cli_command command = {
	.name = "opannotate",
	.operands = "[SPECIFICATION...]",
	.description =
		"Shows source or instructions with samples in the margin, in OProfile's layout.",
	.examples = "  opannotate -s -o annotated ./program\n"
		    "  opannotate -a -i parse ./program",
	.is_classic = true,
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "source", 's', NULL, cli_flag, FIELD(annotation.with_source), "show source files" },
	{ "assembly", 'a', NULL, cli_flag, FIELD(assembly),
	  "show instructions; with --source, their lines between them" },
	{ "output-dir", 'o', "DIR", cli_text, FIELD(annotation.lookup.output_dir),
	  "write each source file below DIR" },
	{ "search-dirs", 'd', "DIR,...", append_list, FIELD(annotation.lookup.source_dirs),
	  "look for sources there" },
	{ "base-dirs", 'b', "DIR,...", append_list, FIELD(bases),
	  "after cutting these off their paths" },
	{ "include-file", 0, "GLOB,...", append_list, FIELD(annotation.included_files),
	  "only files that have such a name, or such a directory in their path" },
	{ "exclude-file", 0, "GLOB,...", append_list, FIELD(annotation.excluded_files),
	  "all but those" },
	{ "threshold", 't', "PERCENT", cli_percent, FIELD(annotation.threshold),
	  "leave out files, or with --assembly symbols, below this share" },
	{ "objdump-params", 0, "TEXT", cli_append, FIELD(objdump),
	  "of objdump's options, only -M intel has an effect" },
	{ 0 },
};

static struct error *check(const struct arguments *arguments)
{
	const struct op_annotation *annotation = &arguments->annotation;

	if (!annotation->with_source && !arguments->assembly)
		return error_remedy(error_usage("there is nothing to show"),
				    "add --source or --assembly");
	if (arguments->assembly &&
	    (annotation->lookup.output_dir || annotation->included_files.len ||
	     annotation->excluded_files.len))
		return error_remedy(
			error_usage(
				"--output-dir, --include-file and --exclude-file are for source alone"),
			"leave --assembly out");
	if (arguments->bases.len && !annotation->lookup.source_dirs.len)
		return error_remedy(error_usage("--base-dirs needs --search-dirs"),
				    "add --search-dirs to say where the sources are now");
	if (arguments->opening.choice.is_diff)
		return error_remedy(error_usage("an annotation shows one profile"),
				    "leave the braces out");
	return NULL;
}

static struct error *run(struct arguments *arguments, const struct invocation *call)
{
	struct opening *opening = &arguments->opening;
	struct op_annotation *annotation = &arguments->annotation;

	TRY(opening_parse(opening, &command, options, arguments, call));
	TRY(check(arguments));
	vec_each(base, &arguments->bases) {
		vec_each(directory, &annotation->lookup.source_dirs)
			texts_add(&annotation->lookup.source_maps, "%s=%s", *base, *directory);
	}
	annotation->syntax = SYNTAX_OBJDUMP;
	vec_each(option, &arguments->objdump) {
		if (strstr(*option, "intel"))
			annotation->syntax = SYNTAX_OBJDUMP_INTEL;
		else
			texts_add(&opening->arrangement.notes,
				  "objdump is not run, so '%s' has no effect", *option);
	}
	opening->choice.by_symbol = true;
	opening->choice.with_lines = annotation->with_source;
	opening->choice.merge |= MERGE_LIB;
	TRY(opening_load(opening));
	annotation->arrangement = &opening->arrangement;
	annotation->command_line = buf_text(&opening->command_line);
	return (arguments->assembly ? annotation_of_code : annotation_of_source)(annotation,
										 &opening->text);
}

struct error *cmd_opannotate(struct invocation *call)
{
	struct arguments arguments = { .opening.takes_symbol_options = true };
	struct error *err = run(&arguments, call);

	annotation_release(&arguments.annotation);
	texts_release(&arguments.bases);
	texts_release(&arguments.objdump);
	return opening_finish(&arguments.opening, err);
}
