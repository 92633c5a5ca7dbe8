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

struct error *cmd_samples(struct query_options *q)
{
	struct arguments arguments = { 0 };
	const struct profile *profile = &q->profile;

	q->names_code = true;
	TRY(query_options_parse(q, &command, options, &arguments));
	struct sample_listing listing = { arguments.is_json,
					  arguments.is_raw ? spe_packets_describe : NULL, spill,
					  &q->page.text, 0 };

	TRY(query_options_run_timeline(q, SAMPLES_KEYS | (arguments.has_stacks ? BY_STACK : 0)));
	TRY(timeline_check_held(q->timeline));
	TRY(samples_list(profile, q->timeline, &listing));
	if (!profile_samples(profile))
		advise_on_samples(profile, &q->notes);
	else if (arguments.is_raw && !listing.with_packets)
		texts_add(&q->notes,
			  "--raw adds nothing here: only samples of Arm's SPE have packets");
	if (profile_samples(profile) && arguments.has_stacks &&
	    !(profile->coverage.flags_any & DB_HAS_STACKS))
		texts_add(
			&q->notes,
			"these samples have no callers; collect with '--stacks unwind', or 'perf record -g'");
	return NULL;
}
