/* everprof samples: prints each sample in time order. */
#include "pp/report/samples.h"
#include "events/spe/packet.h"
#include "libbase/os/file.h"
#include "pp/query/advice.h"
#include "pp/query/scan_timeline.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"

/* Output up to this size goes through the pager. Anything longer is written directly. */
#define MAX_PAGED (64 << 20)

struct arguments {
	bool is_json, has_stacks, is_raw;
};

static const struct cli_command command = {
	.name = "everprof samples",
	.description =
		"Prints each sample in time order, in the layout of 'perf script'. It needs an\n"
		"import, or a collection with --timeline.",
	.examples = "  everprof samples --since 03:10 --until 03:11 --app nginx\n"
		    "  everprof samples --stacks > for-speedscope.txt\n"
		    "  everprof samples --event branch-miss --raw",
};

static const struct cli_option options[] = {
	{ "format", 0, "FORMAT", set_json_or_text, offsetof(struct arguments, is_json),
	  "text, or json for one object a line" },
	{ "stacks", 'g', NULL, cli_flag, offsetof(struct arguments, has_stacks),
	  "add each sample's callers" },
	{ "callers", 0, NULL, cli_flag, offsetof(struct arguments, has_stacks), NULL },
	{ "raw", 0, NULL, cli_flag, offsetof(struct arguments, is_raw),
	  "add the packets of each Arm SPE record" },
	{ 0 },
};

static struct error *spill(struct buf *out)
{
	if (out->len < MAX_PAGED && isatty(STDOUT_FILENO))
		return NULL;
	size_t len = out->len;

	out->len = 0;
	return error_wrap(fd_write_all(STDOUT_FILENO, out->data, len), "standard output");
}

static struct error *run(struct query_options *query_options, int argc, char **argv)
{
	struct arguments arguments = { 0 };
	const struct profile *profile = &query_options->profile;

	query_options->names_code = true;
	TRY(query_options_parse(query_options, &command, options, &arguments, argc, argv));
	struct sample_listing listing = { arguments.is_json,
					  arguments.is_raw ? spe_packets_describe : NULL, spill,
					  &query_options->page.text, 0 };

	TRY(query_options_run_timeline(query_options,
				       SAMPLES_KEYS | (arguments.has_stacks ? BY_STACK : 0)));
	TRY(timeline_check_held(query_options->timeline));
	TRY(samples_list(profile, query_options->timeline, &listing));
	if (!profile_samples(profile))
		advise_on_samples(profile, &query_options->notes);
	else if (arguments.is_raw && !listing.with_packets)
		texts_add(&query_options->notes,
			  "--raw adds nothing here: only samples of Arm's SPE have packets");
	if (profile_samples(profile) && arguments.has_stacks &&
	    !(profile->coverage.flags_any & DB_HAS_STACKS))
		texts_add(
			&query_options->notes,
			"these samples have no callers; collect with '--stacks unwind', or 'perf record -g'");
	return NULL;
}

int cmd_samples(int argc, char **argv)
{
	struct query_options query_options = QUERY_OPTIONS_INIT;

	return query_options_finish(&query_options, run(&query_options, argc, argv));
}
