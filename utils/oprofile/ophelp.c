/* ophelp: lists and checks the events that operf and opcontrol can sample. */
#include <ctype.h>

#include "events/spec/available.h"
#include "events/spec/parse.h"
#include "libbase/text/escape.h"
#include "libbase/text/text.h"
#include "libcli/output.h"
#include "libcli/say.h"
#include "pp/oprofile/session.h"
#include "utils/commands.h"
#include "utils/oprofile/classic_events.h"

#define FEWEST_CYCLES 6000

struct arguments {
	bool names_cpu, names_default, checks, gives_mask, gives_extra, xml;
	const char *cpu_type;
	struct texts words;
	struct texts *notes;
	struct buf text;
};

static const struct cli_command command = {
	.name = "ophelp",
	.operands = "[EVENT...]",
	.description =
		"Lists the events that operf and opcontrol can sample here; or gives an event's code.",
	.examples = "  ophelp\n  ophelp --check-events CPU_CLK_UNHALTED:100000",
	.is_classic = true,
};

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "get-cpu-type", 'r', NULL, cli_flag, FIELD(names_cpu), "print the processor's name" },
	{ "get-default-event", 'd', NULL, cli_flag, FIELD(names_default),
	  "print the default event" },
	{ "check-events", 'e', NULL, cli_flag, FIELD(checks),
	  "exit with 0 if these events can be sampled together" },
	{ "unit-mask", 'u', NULL, cli_flag, FIELD(gives_mask),
	  "print an event's default unit mask" },
	{ "extra-mask", 'E', NULL, cli_flag, FIELD(gives_extra),
	  "print the bits that it sets beside its code and mask" },
	{ "xml", 'X', NULL, cli_flag, FIELD(xml), "list the events as XML" },
	{ "cpu-type", 'c', "NAME", cli_text, FIELD(cpu_type),
	  "has no effect: only this machine's events are known" },
	{ "ignore-count", 'i', NULL, cli_ignore, 0, "has no effect: no count is too low" },
	{ "callgraph", 0, "DEPTH", cli_ignore, 0, "has no effect" },
	{ 0 },
};

static void put_event(struct arguments *arguments, const char *name, const char *description,
		      unsigned fewest)
{
	struct buf *out = &arguments->text;

	if (!arguments->xml) {
		buf_printf(out, "%s: (counter: all)\n\t%s (min count: %u)\n", name, description,
			   fewest);
		return;
	}
	buf_puts(out, "<event event_name=\"");
	escape_xml(out, name);
	buf_puts(out, "\" desc=\"");
	escape_xml(out, description);
	buf_printf(out, "\" min_count=\"%u\"/>\n", fewest);
}

static void list_events(struct arguments *arguments, const struct op_machine *machine)
{
	scoped(offers_release) struct offers offers = { 0 };
	struct buf *out = &arguments->text;
	const char *parent = "";

	offers_find(&(struct texts){ 0 }, &offers, arguments->notes);
	buf_puts(out, arguments->xml ? "<?xml version=\"1.0\" ?>\n<help_events>\n<header title=\""
				     : "Events for the CPU type \"");
	(arguments->xml ? escape_xml : escape_terminal)(out, machine->name);
	buf_puts(out, arguments->xml ? "\" schemaversion=\"2.0\"/>\n"
				     : "\". 'everprof events' lists tracepoints too.\n\n");
	put_event(arguments, "CPU_CLK_UNHALTED",
		  "clock cycles; the timer stands in where there is no counter", FEWEST_CYCLES);
	put_event(arguments, OP_TIMER, "time on a CPU, at 1000 Hz whatever the count", 1);
	vec_each(offer, &offers) {
		bool is_hardware = !streq(offer->kind, "software");

		if (!offer->can_sample || streq(offer->kind, "tracepoint") ||
		    streq(offer->kind, "breakpoint") || strchr(offer->name, '/'))
			continue;
		for (char *at = offer->name; streq(offer->kind, "vendor") && *at && *at != ':';
		     at++)
			*at = (char)toupper((unsigned char)*at);
		if (streq(offer->name, "instructions"))
			put_event(arguments, "INST_RETIRED", offer->description, FEWEST_CYCLES);
		const char *mask = text_after(offer->name, parent);

		if (mask && *mask == ':' && !arguments->xml) {
			buf_printf(out, "\t%s: %s\n", mask + 1, offer->description);
			continue;
		}
		put_event(arguments, offer->name, offer->description, is_hardware ? 500 : 1);
		parent = offer->name;
	}
	buf_puts(out, arguments->xml ? "</help_events>\n" : "");
}

static struct error *check_events(struct arguments *arguments)
{
	scoped(texts_release) struct texts usable = { 0 };
	scoped(event_list_release) struct event_list events = { 0 };

	TRY(classic_events(&arguments->words, USE_SAMPLE, false, &usable, arguments->notes));
	vec_each(spec, &usable)
		TRY(events_parse_here(*spec, &events));
	for (size_t i = 0; i < events.len; i++)
		buf_printf(&arguments->text, "%zu%c", i, i + 1 < events.len ? ' ' : '\n');
	return NULL;
}

static struct error *put_code(struct arguments *arguments)
{
	scoped(event_list_release) struct event_list events = { 0 };

	TRY(events_parse_here(*arguments->words.at, &events));
	uint64_t config = (uint32_t)events.at->encodings->config[0];
	bool is_raw = events.at->kind == EVENT_HARDWARE &&
		      events.at->encodings->type > PERF_TYPE_HW_CACHE;
	uint64_t mask = is_raw ? config >> 8 & 0xff : 0;
	uint64_t extra = is_raw ? config & 0xff840000 : 0; /* edge, invert and threshold */

	buf_printf(&arguments->text, "%" PRIu64 "\n",
		   arguments->gives_mask    ? mask
		   : arguments->gives_extra ? extra
		   : is_raw		    ? config & 0xff
					    : config);
	return NULL;
}

static void arguments_release(struct arguments *arguments)
{
	texts_release(&arguments->words);
	buf_release(&arguments->text);
}

struct error *cmd_ophelp(struct invocation *call)
{
	scoped(arguments_release) struct arguments arguments = { .notes = &call->notes };
	const struct cli_group groups[] = { { "Options", options, &arguments }, { 0 } };
	struct op_machine machine;

	TRY(cli_parse(&command, groups, call->argc, call->argv, &arguments.words));
	op_machine_here(&machine);
	if (arguments.cpu_type)
		texts_add(arguments.notes,
			  "--cpu-type has no effect: these are this machine's events");
	if (arguments.names_cpu || arguments.names_default)
		buf_printf(&arguments.text, "%s\n",
			   arguments.names_cpu ? machine.name : DEFAULT_EVENT);
	else if (!arguments.words.len &&
		 (arguments.checks || arguments.gives_mask || arguments.gives_extra))
		return error_remedy(error_usage("no event is named"), "see 'ophelp --help'");
	else if (!arguments.words.len)
		list_events(&arguments, &machine);
	else
		TRY(arguments.checks ? check_events(&arguments) : put_code(&arguments));
	return output_write(&(struct output_settings){ .no_pager = true }, &arguments.text);
}
