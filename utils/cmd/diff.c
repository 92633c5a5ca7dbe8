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
	const char **words[SIDES]; /* each side's argv, which option values point into */
};

static const char *const side_options[SIDES] = { "--base", "--new" };

static const struct cli_command command = {
	.name = "everprof diff",
	.description =
		"Compares two selections: ranges, runs, databases or builds. It shows the change\n"
		"in CPU time and in share, and hides what sampling alone could explain. Options\n"
		"outside --base and --new apply to both, unless a side has its own.",
	.examples = "  everprof diff --base '--until deploy' --new '--since deploy' --app nginx\n"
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
	{ "all", 0, NULL, cli_flag, FIELD(settings.shows_noise),
	  "also show the rows that are within the noise" },
	{ "limit", 'n', "N", cli_count, FIELD(settings.limit), "show only the N largest changes" },
	{ "fail-above", 0, "PERCENT", cli_percent, FIELD(fail_above),
	  "exit with 1 if a row or the total surely grew by more than this share of the base's whole cost" },
	{ "format", 0, "FORMAT", set_json_or_text, FIELD(settings.is_json), "text or json" },
	{ 0 },
};

static struct error *parse_side(struct query_options *query_options, struct arguments *arguments,
				enum side side)
{
	scoped(free_pointer) char *line = eformat("diff %s", arguments->selections[side]);
	int count = 0;

	if (poptParseArgvString(line, &count, &arguments->words[side]) != 0)
		return error_remedy(error_usage("it ends in a backslash"),
				    "write, for example, \"--since '2026-12-25 03:10'\"");
	scoped(selection_release) struct selection shared = { 0 };

	selection_lend(&query_options->query.selection, &shared);
	TRY(query_options_parse_only(query_options, &command, &(struct cli_option){ 0 }, NULL,
				     count, (char **)arguments->words[side]));
	selection_lend(&shared, &query_options->query.selection);
	return query_options_resolve(query_options);
}

static struct error *load_side(struct query_options *query_options, struct arguments *arguments,
			       enum side side)
{
	TRY(parse_side(query_options, arguments, side));
	TRY(query_options_run(query_options,
			      (struct needs){ .keys = keys_mask(&arguments->settings.keys) }));
	advise_on_samples(&query_options->profile, &query_options->notes);
	advise_on_names(&query_options->profile, &query_options->notes);
	return profile_samples(&query_options->profile)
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

static struct error *run(struct query_options sides[SIDES], struct arguments *arguments, int argc,
			 char **argv)
{
	scoped(comparison_release) struct comparison comparison = { 0 };
	const struct profile *profiles[SIDES] = { &sides[SIDE_BASE].profile,
						  &sides[SIDE_NEW].profile };
	struct diff_settings *settings = &arguments->settings;

	for (enum side side = 0; side < SIDES; side++) {
		sides[side].names_code = sides[side].takes_fleet = true;
		TRY(query_options_parse_only(&sides[side], &command, options, arguments, argc,
					     argv));
	}
	if (!arguments->selections[SIDE_BASE] || !arguments->selections[SIDE_NEW])
		return error_remedy(error_usage("name both sides"),
				    "write, for example, --base '--run 1' --new '--run 2'");
	if (!settings->keys.len)
		TRY(keys_parse("image,symbol", &settings->keys));
	for (enum side side = 0; side < SIDES; side++)
		TRY(error_wrap(load_side(&sides[side], arguments, side), "%s", side_options[side]));
	TRY(compare_profiles(profiles, &settings->keys, &comparison));
	diff_write(profiles, &comparison, settings, &sides[SIDE_NEW].page);
	return judge(&comparison, &settings->keys, arguments->fail_above);
}

int cmd_diff(int argc, char **argv)
{
	struct arguments arguments = { .fail_above = -1 };
	struct query_options sides[SIDES] = { QUERY_OPTIONS_INIT, QUERY_OPTIONS_INIT };
	struct error *err = run(sides, &arguments, argc, argv);
	struct texts *notes = &sides[SIDE_BASE].notes;

	vec_each(note, notes)
		texts_add_once(&sides[SIDE_NEW].notes, "%s", *note);
	texts_release(notes);
	query_options_finish(&sides[SIDE_BASE], NULL);
	int code = query_options_finish(&sides[SIDE_NEW], err);

	for (enum side side = 0; side < SIDES; side++)
		free((void *)arguments.words[side]);
	return code;
}
