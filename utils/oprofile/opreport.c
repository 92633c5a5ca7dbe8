/* opreport: lists samples by program, image or symbol in OProfile's layouts. */
#include "libbase/text/text.h"
#include "pp/oprofile/listing/layouts.h"
#include "utils/commands.h"
#include "utils/oprofile/opening.h"

struct arguments {
	struct opening opening;
	struct op_layout layout;
	bool xml;
};

static const struct cli_command command = {
	.name = "opreport",
	.operands = "[SPECIFICATION...]",
	.description =
		"Lists samples by program and image, or by symbol, in OProfile's layouts. The\n"
		"specification has paths, and words such as session:, event:, tid: and since:.",
	.examples = "  opreport -l ./program\n"
		    "  opreport -l { session:previous } { }\n"
		    "  opreport -c --session-dir=/var/lib/everprof since:-10m image:'*/nginx'",
	.is_classic = true,
};

static struct error *set_sort(void *field, const char *value)
{
	static const char *const names[SORT_KEYS] = { "sample", "image", "app-name",
						      "symbol", "debug", "vma" };
	struct op_layout *layout = field;
	scoped(texts_release) struct texts words = { 0 };
	size_t found;

	text_split(value, &words);
	vec_each(word, &words) {
		TRY(text_choose("key", *word, names, SORT_KEYS, &found));
		if (layout->order_len < SORT_KEYS)
			layout->order[layout->order_len++] = (enum op_sort_key)found;
	}
	return NULL;
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "symbols", 'l', NULL, cli_flag, FIELD(opening.choice.by_symbol),
	  "a row for each symbol" },
	{ "details", 'd', NULL, cli_flag, FIELD(layout.details),
	  "and under it one for each address" },
	{ "callgraph", 'c', NULL, cli_flag, FIELD(opening.choice.with_arcs),
	  "with its callers above and its callees below" },
	{ "debug-info", 'g', NULL, cli_flag, FIELD(opening.choice.with_lines),
	  "add the file and line" },
	{ "show-address", 'w', NULL, cli_flag, FIELD(layout.addresses), "add the address" },
	{ "accumulated", 'a', NULL, cli_flag, FIELD(layout.accumulated), "add running totals" },
	{ "threshold", 't', "PERCENT", cli_percent, FIELD(layout.threshold),
	  "leave out rows below this share" },
	{ "sort", 's', "KEY,...", set_sort, FIELD(layout),
	  "by sample, image, app-name, symbol, debug or vma" },
	{ "reverse-sort", 'r', NULL, cli_flag, FIELD(layout.reversed), "turn the order round" },
	{ "long-filenames", 'f', NULL, cli_flag, FIELD(layout.long_names), "show whole paths" },
	{ "no-header", 'n', NULL, cli_flag, FIELD(layout.no_header),
	  "leave out the preamble and the titles" },
	{ "global-percent", '%', NULL, cli_flag, FIELD(layout.global_percent),
	  "nested rows are shares of everything" },
	{ "output-file", 'o', "FILE", cli_text, FIELD(opening.output), "write there" },
	{ "xml", 'X', NULL, cli_flag, FIELD(xml), "write XML" },
	{ 0 },
};

static struct error *check(const struct arguments *arguments)
{
	const struct op_choice *choice = &arguments->opening.choice;
	const struct op_layout *layout = &arguments->layout;
	bool is_nested = layout->details || choice->with_arcs;
	const struct {
		bool applies;
		const char *text;
	} refusals[] = {
		{ layout->details && choice->with_arcs,
		  "--callgraph and --details do not go together" },
		{ choice->is_diff && (is_nested || arguments->xml),
		  "a differential profile has no --callgraph, --details or --xml" },
		{ choice->is_diff && !choice->by_symbol, "a differential profile needs --symbols" },
		{ arguments->xml && (layout->accumulated || layout->global_percent),
		  "XML has no --accumulated or --global-percent" },
		{ !choice->by_symbol &&
			  (layout->addresses || choice->with_lines || layout->accumulated ||
			   choice->included.len || choice->excluded.len),
		  "-w, -g, -a, -i and -e need --symbols" },
		{ layout->global_percent && choice->by_symbol && !is_nested,
		  "--global-percent is for nested rows, and --symbols alone has none" },
		{ arguments->opening.excludes_dependent && (choice->merge & MERGE_LIB),
		  "--exclude-dependent and --merge lib do not go together" },
	};

	for (size_t i = 0; i < ARRAY_LEN(refusals); i++) {
		if (refusals[i].applies)
			return error_remedy(error_usage("%s", refusals[i].text),
					    "see 'opreport --help'");
	}
	return NULL;
}

static struct error *run(struct arguments *arguments, const struct invocation *call)
{
	struct opening *opening = &arguments->opening;
	struct op_layout *layout = &arguments->layout;
	scoped(buf_release) struct buf specification = { 0 };

	TRY(opening_parse(opening, &command, options, arguments, call));
	opening->choice.by_symbol |= layout->details || opening->choice.with_arcs || arguments->xml;
	opening->choice.allows_axes = arguments->xml;
	TRY(check(arguments));
	layout->addresses |= layout->details;
	TRY(opening_load(opening));
	if (opening->choice.with_arcs && !opening->arrangement.arcs.len)
		texts_add(&opening->arrangement.notes,
			  "there are no callers; collect with --callgraph");
	vec_each(word, &opening->words)
		buf_printf(&specification, "%s%s", specification.len ? "," : "", *word);
	layout->title = buf_text(&opening->command_line);
	layout->specification = buf_text(&specification);
	if (arguments->xml)
		layout_xml(&opening->arrangement, layout, &opening->text);
	else
		(opening->choice.by_symbol ? layout_symbols : layout_summary)(
			&opening->arrangement, layout, &opening->text);
	return NULL;
}

struct error *cmd_opreport(struct invocation *call)
{
	struct arguments arguments = { .opening.takes_symbol_options = true };

	return opening_finish(&arguments.opening, run(&arguments, call));
}
