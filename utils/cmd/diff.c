/* everprof diff: compares two selections of samples. */
#include <popt.h>

#include "libbase/text/text.h"
#include "pp/compare/report.h"
#include "pp/query/advice.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"

struct arguments {
	struct diff_settings settings;
	const char *selections[SIDES];
	double fail_above;
	bool total, callers;
	struct stack_comparison stacks;
};

static const char *const side_options[SIDES] = { "--base", "--new" };

static const struct cli_command command = {
	.name = "everprof diff",
	.description =
		"Compares two selections: ranges, runs, databases or builds. It shows the change\n"
		"in CPU time and in share, and hides what sampling alone could explain. Options\n"
		"outside --base and --new apply to both, unless a side has its own.",
	.examples = "  everprof diff --base '--until deploy' --new '--since deploy' --app nginx\n"
		    "  everprof diff --base '--run 1' --new '--run 2' --symbol malloc --callers\n"
		    "  everprof diff --base '--db old.db' --new '--db new.db' --fail-above 2",
};

static struct error *add_keys(void *field, const char *value)
{
	TRY(keys_parse(value, field));
	return keys_find(field, "time") < 0
		       ? NULL
		       : error_remedy(error_usage("two ranges have no time in common"),
				      "leave time out of --by");
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "base", 0, "'SELECTION'", cli_text, FIELD(selections[SIDE_BASE]),
	  "what to compare against: selection options, and --db" },
	{ "new", 0, "'SELECTION'", cli_text, FIELD(selections[SIDE_NEW]),
	  "what to compare with that" },
	{ "by", 0, "KEY,...", add_keys, FIELD(settings.keys),
	  "as in report (default image,symbol)" },
	{ "total", 0, NULL, cli_flag, FIELD(total),
	  "compare each function's total with its callees" },
	{ "callers", 0, NULL, cli_flag, FIELD(callers),
	  "under each function that changed, or the one in focus, show which callers did" },
	{ "focus", 0, "GLOB", cli_append, FIELD(stacks.choice.focus),
	  "only stacks that pass through these functions; with the two above, --symbol means this" },
	{ "all", 0, NULL, cli_flag, FIELD(settings.shows_noise),
	  "also show the rows that are within the noise" },
	{ "limit", 'n', "N", cli_count, FIELD(settings.limit), "show only the N largest changes" },
	{ "fail-above", 0, "PERCENT", cli_percent, FIELD(fail_above),
	  "exit with 1 if a row or the total surely grew by more than this share of the base's whole cost" },
	{ "format", 0, "FORMAT", set_json_or_text, FIELD(settings.is_json), "text or json" },
	{ 0 },
};

static struct error *parse_side(struct query_options *q, const char *selection)
{
	scoped(free_pointer) char *line = eformat("diff %s", selection);
	scoped(free_pointer) const char **words = NULL;

	if (poptParseArgvString(line, &q->argc, &words) != 0)
		return error_remedy(error_usage("it ends in a backslash"),
				    "write, for example, \"--since '2026-12-25 03:10'\"");
	scoped(selection_release) struct selection shared = { 0 };

	q->argv = (char **)words;
	selection_lend(&q->query.selection, &shared);
	TRY(query_options_parse_only(q, &command, &(struct cli_option){ 0 }, NULL));
	selection_lend(&shared, &q->query.selection);
	return query_options_resolve(q);
}

static bool has_stacks(const struct arguments *arguments)
{
	return arguments->stacks.view != VIEW_FLAT || arguments->stacks.choice.focus.len;
}

static struct error *choose_view(struct query_options *const sides[SIDES],
				 struct arguments *arguments)
{
	struct stack_comparison *stacks = &arguments->stacks;

	if (arguments->total && arguments->callers)
		return error_remedy(error_usage("--total and --callers are different views"),
				    "give one of them");
	stacks->view = arguments->total	    ? VIEW_TOTALS
		       : arguments->callers ? VIEW_CALLERS
					    : VIEW_FLAT;
	stacks->follows_noise = arguments->settings.shows_noise;
	arguments->settings.is_tree = arguments->callers;
	for (enum side side = 0; stacks->view != VIEW_FLAT && side < SIDES; side++)
		texts_move(&stacks->choice.focus, &sides[side]->query.selection.symbols);
	return NULL;
}

static struct error *load_side(struct query_options *q, struct arguments *arguments, enum side side)
{
	TRY(parse_side(q, arguments->selections[side]));
	struct needs needs = { 0 };

	if (arguments->stacks.view != VIEW_FLAT && q->query.selection.symbols.len)
		return error_remedy(error_usage("with stacks, both sides need the same functions"),
				    "give --focus or --symbol outside --base and --new");
	if (has_stacks(arguments)) {
		needs = stacks_needs(&arguments->stacks.choice);
		needs.requires_stacks = true;
	}
	needs.keys |= keys_mask(&arguments->settings.keys);
	TRY(query_options_run(q, needs));
	advise_on_samples(&q->profile, &q->notes);
	advise_on_names(&q->profile, &q->notes);
	return profile_samples(&q->profile)
		       ? NULL
		       : error_remedy(error_failed("it selects no samples"),
				      "see what there is with 'everprof history'");
}

static struct error *judge(const struct comparison *comparison, const struct key_list *keys,
			   double max)
{
	const struct difference *worst = comparison->totals.at;

	vec_each(total, &comparison->totals)
		worst = total->growth_percent > worst->growth_percent ? total : worst;
	const char *name = "the total";

	vec_each(row, &comparison->rows) {
		if (row->growth_percent > worst->growth_percent) {
			worst = row;
			name = row->values[keys->len - 1] ? row->values[keys->len - 1]
							  : "code without a name";
		}
	}
	if (max < 0 || worst->growth_percent <= max)
		return NULL;
	return error_failed("%s grew by at least %.2f%% of the base's %s, and --fail-above is %g",
			    name, worst->growth_percent, worst->event, max);
}

static struct error *run(struct query_options *const sides[SIDES], struct arguments *arguments)
{
	scoped(comparison_release) struct comparison comparison = { 0 };
	const struct profile *profiles[SIDES] = { &sides[SIDE_BASE]->profile,
						  &sides[SIDE_NEW]->profile };
	struct diff_settings *settings = &arguments->settings;

	for (enum side side = 0; side < SIDES; side++) {
		sides[side]->names_code = sides[side]->takes_fleet = true;
		TRY(query_options_parse_only(sides[side], &command, options, arguments));
	}
	if (!arguments->selections[SIDE_BASE] || !arguments->selections[SIDE_NEW])
		return error_remedy(error_usage("name both sides"),
				    "write, for example, --base '--run 1' --new '--run 2'");
	if (!settings->keys.len)
		TRY(keys_parse("image,symbol", &settings->keys));
	TRY(choose_view(sides, arguments));
	for (enum side side = 0; side < SIDES; side++)
		TRY(error_wrap(load_side(sides[side], arguments, side), "%s", side_options[side]));
	TRY(compare_stacks(profiles, &settings->keys,
			   has_stacks(arguments) ? &arguments->stacks : NULL, &comparison));
	diff_write(profiles, &comparison, settings, &sides[SIDE_NEW]->page);
	return judge(&comparison, &settings->keys, arguments->fail_above);
}

struct error *cmd_diff(struct query_options *q)
{
	struct arguments arguments = { .fail_above = -1 };
	struct query_options base = query_options_init(q->argc, q->argv);
	struct query_options *const sides[SIDES] = { [SIDE_BASE] = &base, [SIDE_NEW] = q };
	struct error *err = run(sides, &arguments);

	vec_each(note, &base.notes)
		texts_add_once(&q->notes, "%s", *note);
	texts_release(&base.notes);
	query_options_finish(&base, NULL);
	stack_choice_release(&arguments.stacks.choice);
	return err;
}
