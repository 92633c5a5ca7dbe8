#include "utils/serve/routes.h"

#include "libbase/text/text.h"
#include "pp/serve/request.h"
#include "utils/commands.h"

/* No option that names a file or a database may be listed here. */
#define SELECTION \
	"since= until= run= frames= event= image= app= symbol= comm= build-id= cgroup= unit= container= pod= namespace= title= host= wait= pid= tid= cpu="
#define REPORT \
	" by= details inline callers callees total focus= hide= depth= step= threshold= limit= format= full-paths split-unnamed"
#define ZOOM " zoom= invert"
#define PACKET "application/octet-stream"
#define BASE "base."

static const struct route routes[] = {
	{ "/api/report", SELECTION REPORT, "application/json", NULL, false },
	{ "/api/about", SELECTION, PACKET, pane_about, false },
	{ "/api/chart", SELECTION ZOOM, PACKET, pane_chart, false },
	{ "/api/incidents", SELECTION, PACKET, pane_incidents, false },
	{ "/api/heat", SELECTION ZOOM, PACKET, pane_heat, false },
	{ "/api/table", SELECTION ZOOM " exact by=", PACKET, pane_table, true },
	{ "/api/stacks", SELECTION " exact", PACKET, pane_stacks, true },
	{ "/api/opening", "", PACKET, pane_opening, false },
	{ "/api/code", SELECTION ZOOM " exact function= in= callees", PACKET, pane_code, false },
	{ "/api/pprof", SELECTION ZOOM " exact", PACKET, pane_pprof, false },
};

const struct route *route_find(const char *path)
{
	for (size_t i = 0; i < ARRAY_LEN(routes); i++) {
		if (streq(routes[i].path, path))
			return &routes[i];
	}
	return NULL;
}

struct error *route_call_add(struct route_call *call, struct cursor name, struct cursor value)
{
	size_t prefix = strlen(BASE);
	bool is_base = call->route->takes_base && name.len > prefix &&
		       memcmp(name.data, BASE, prefix) == 0;

	if (!name.len && !value.len)
		return NULL;
	return request_add_word(call->route->options,
				is_base ? cursor_over(name.data + prefix, name.len - prefix) : name,
				value, is_base ? &call->base_words : &call->words);
}

static struct error *set_key(void *field, const char *value)
{
	static const char *const names[] = { "image", "app", "unit", "cgroup", "thread", "host" };
	static const unsigned keys[] = { BY_IMAGE, BY_APP, BY_CGROUP, BY_CGROUP, BY_COMM, BY_HOST };
	size_t found;

	TRY(text_choose("key", value, names, ARRAY_LEN(names), &found));
	*(unsigned *)field = keys[found];
	return NULL;
}

#define FIELD(name) offsetof(struct pane_question, name)

static const struct cli_option pane_options[] = {
	{ "by", 0, "KEY", set_key, FIELD(keys), NULL },
	{ "zoom", 0, "FRAMES", cli_text, FIELD(zoom), NULL },
	{ "invert", 0, NULL, cli_flag, FIELD(is_inverted), NULL },
	{ "exact", 0, NULL, cli_flag, FIELD(is_exact), NULL },
	{ "function", 0, "NAME", cli_text, FIELD(function), NULL },
	{ "in", 0, "PLACE", cli_text, FIELD(in), NULL },
	{ "callees", 0, NULL, cli_flag, FIELD(with_callees), NULL },
	{ 0 },
};

/* One command line, and what it asks. */
struct side {
	struct texts argv;
	struct query_options options;
	struct pane_question question;
};

static void begin_side(struct side *side, const struct served *served, const struct texts *words)
{
	texts_add(&side->argv, "serve");
	vec_each(word, words)
		texts_add(&side->argv, "%s", *word);
	side->options = *served->options;
	side->options.argc = (int)side->argv.len;
	side->options.selects_later = false;
	side->options.is_request = true;
	vec_add(&side->argv, NULL);
	side->options.argv = side->argv.at;
}

static struct error *parse_side(struct side *side, const struct served *served,
				const struct texts *words)
{
	static const struct cli_command command = { .name = "everprof report" };

	begin_side(side, served, words);
	side->question = (struct pane_question){ .query = &side->options.query,
						 .symbolizer = &side->options.symbolizer,
						 .sources = served->sources };
	return query_options_parse(&side->options, &command, pane_options, &side->question);
}

static struct error *answer_report(struct side *side, const struct served *served,
				   const struct texts *given, struct buf *out)
{
	scoped(texts_release) struct texts words = { 0 };

	texts_add(&words, "--format=json");
	vec_each(word, given) {
		if (text_after(*word, "--format=") && strcasecmp(*word, *words.at) != 0)
			return error_remedy(error_usage("the server answers only in JSON"),
					    "leave the option 'format' out");
		texts_add(&words, "%s", *word);
	}
	begin_side(side, served, &words);
	TRY(cmd_report(&side->options));
	*out = side->options.page.text;
	return NULL;
}

struct error *route_call_answer(const struct route_call *call, const struct served *served,
				struct buf *out)
{
	static struct side side;
	static struct side base;

	if (!call->route->write)
		return answer_report(&side, served, &call->words, out);
	if (call->route->write != pane_code)
		worker_forgo_disassembly();
	TRY(parse_side(&side, served, &call->words));
	if (call->base_words.len) {
		TRY(parse_side(&base, served, &call->base_words));
		base.question.symbolizer = side.question.symbolizer;
		side.question.base = &base.question;
	}
	return call->route->write(&side.question, out);
}

void route_call_release(struct route_call *call)
{
	texts_release(&call->words);
	texts_release(&call->base_words);
}
