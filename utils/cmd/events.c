/* everprof events: lists the events that can be sampled on this machine. */
#include "events/spec/available.h"
#include "libbase/text/text.h"
#include "libcli/output.h"
#include "libcli/say.h"
#include "pp/format/json.h"
#include "pp/format/table.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"

/* Without search words, a kind with more events than this is shown only as a count. */
#define FEW 200

struct arguments {
	bool all, json;
	struct output_settings output;
};

static const struct cli_command command = {
	.name = "everprof events",
	.operands = "[WORD...]",
	.description =
		"Lists the events that you can sample on this machine; each is tried. With words,\n"
		"only those that have them all in their name, kind or description.",
	.examples = "  everprof events\n"
		    "  everprof events cache miss\n"
		    "  sudo everprof events 'sched:*'",
};

static const struct cli_option options[] = {
	{ "all", 'a', NULL, cli_flag, offsetof(struct arguments, all),
	  "also those that can only be counted, or not used at all" },
	{ "format", 0, "FORMAT", set_json_or_text, offsetof(struct arguments, json),
	  "text (the default) or json" },
	{ 0 },
};

static void put_json(const struct arguments *arguments, const struct offers *offers,
		     struct buf *out)
{
	struct json json = { .out = out };

	json_open(&json, NULL, '{');
	json_open(&json, "events", '[');
	vec_each(offer, offers) {
		if (!offer->can_sample && !arguments->all)
			continue;
		json_open(&json, NULL, '{');
		json_text(&json, "name", offer->name);
		json_text(&json, "kind", offer->kind);
		json_text(&json, "description", offer->description);
		json_flag(&json, "can_sample", offer->can_sample);
		json_flag(&json, "can_count", offer->can_count);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	json_close(&json, '}');
}

static size_t count_usable(const struct offers *offers, const char *kind)
{
	size_t count = 0;

	vec_each(offer, offers)
		count += offer->can_sample && (!kind || streq(offer->kind, kind));
	return count;
}

static void put_text(const struct arguments *arguments, bool has_words, const struct offers *offers,
		     struct page *page)
{
	static const char *const kinds[] = { "hardware", "cache",  "software",	"breakpoint",
					     "pmu",	 "vendor", "tracepoint" };
	scoped(table_release) struct table table = { 0 };

	table_column(&table, "event", ALIGN_LEFT);
	table_column(&table, "kind", ALIGN_LEFT);
	table_column(&table, "description", ALIGN_LEFT);
	for (const char *const *kind = kinds; kind < kinds + ARRAY_LEN(kinds); kind++) {
		size_t count = count_usable(offers, *kind);

		if (count > FEW && !has_words && !arguments->all) {
			scoped(free_pointer) char *line =
				eformat("(%s %s events, which 'everprof events %s' lists)",
					show_count(count).text, *kind, *kind);

			table_line(&table, STYLE_PLAIN, line);
			continue;
		}
		vec_each(offer, offers) {
			if (!streq(offer->kind, *kind) || (!offer->can_sample && !arguments->all))
				continue;
			scoped(free_pointer) char *text =
				eformat("%s%s",
					offer->can_sample  ? ""
					: offer->can_count ? "(only for stat) "
							   : "(not here) ",
					offer->description);

			table_cell(&table, offer->can_sample ? STYLE_PLAIN : STYLE_ASIDE,
				   offer->name);
			table_cell(&table, STYLE_ASIDE, *kind);
			table_cell(&table, STYLE_PLAIN, text);
		}
	}
	if (table.cells.len)
		table_render(&table, page);
}

struct error *cmd_events(struct invocation *call)
{
	struct arguments arguments = { 0 };
	const struct cli_group groups[] = { { "Options", options, &arguments },
					    { "", output_options, &arguments.output },
					    { 0 } };
	scoped(texts_release) struct texts words = { 0 };
	scoped(offers_release) struct offers offers = { 0 };

	TRY(cli_parse(&command, groups, call->argc, call->argv, &words));
	scoped(page_release) struct page page = { .colour = output_has_colour(&arguments.output) };

	offers_find(&words, &offers, &call->notes);
	if (arguments.json)
		put_json(&arguments, &offers, &page.text);
	else
		put_text(&arguments, words.len > 0, &offers, &page);
	if (!offers.len)
		texts_add(&call->notes, "no event matches; try fewer or shorter words");
	else if (!count_usable(&offers, NULL) && !arguments.all)
		texts_add(&call->notes,
			  "no such event can be sampled here; --all lists the %zu that match%s",
			  offers.len, offers.len == 1 ? "es" : "");
	return output_write(&arguments.output, &page.text);
}
