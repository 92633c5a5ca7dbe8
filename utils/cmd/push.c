/* everprof push: sends new slices to a fleet's ClickHouse, directly or through a relay, or to an
 * OpenTelemetry receiver. */
#include <signal.h>

#include "daemon/config/options.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "libdb/admin/archive.h"
#include "libdb/read/path.h"
#include "pp/fleet/push/accounts.h"
#include "pp/fleet/push/queue.h"
#include "pp/fleet/push/summarize.h"
#include "pp/otlp/sender.h"
#include "pp/time/format.h"
#include "pp/time/range.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/common/query_options.h"

#define TIMEOUT 120 /* seconds */
#define SUMMARY_TIMEOUT 1800
/* While following, the hosts get at least this long to push a time before it is summarized. */
#define SETTLING (10 * MINUTE)
#define MAX_NOTES 1000
#define LARGEST_REQUEST (1 << 30)

struct arguments {
	struct queue queue;
	struct client client;
	const char *to, *credentials, *since;
	struct summarizer summarizer;
	struct otlp_sender otlp;
	bool follows, summarizes;
	int64_t every, expire;
};

static const struct cli_command command = {
	.name = "everprof push",
	.description =
		"Sends the slices that a fleet's ClickHouse lacks, with their names, lines and\n"
		"stacks. Every sample counts once, however often this runs or fails. Then report,\n"
		"annotate, diff, changes, view and export take ClickHouse's address as --db.\n"
		"It can also send them to an OpenTelemetry Collector, as OTLP profiles, at least\n"
		"once each.",
	.examples = "  everprof push --to relays://ch1.example --follow\n"
		    "  everprof push --to otlp://localhost:4318 --since -10m --follow\n"
		    "  everprof push --to clickhouse://ch1,ch2/everprof --cluster profiles\n"
		    "  everprof push --to clickhouse://ch1/everprof --summarize --follow\n"
		    "  everprof push --to clickhouse://ch1,ch2/everprof --expire 30d\n"
		    "  everprof report --db clickhouse://ch1:8123/everprof --since -1h --by host",
};

static struct error *set_host(void *field, const char *value)
{
	if (strlen(value) > LONGEST_HOST)
		return error_usage("a host's name has 1 to %d bytes", LONGEST_HOST);
	return cli_text(field, value);
}

static struct error *set_limit(void *field, const char *value)
{
	uint64_t *limit = field;

	TRY(parse_size(value, limit));
	if (*limit < OTLP_SMALLEST_LIMIT || *limit > LARGEST_REQUEST)
		return error_remedy(error_usage("a request has %s to %s",
						show_bytes(OTLP_SMALLEST_LIMIT).text,
						show_bytes(LARGEST_REQUEST).text),
				    "write, for example, 1M");
	return NULL;
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "to", 0, "URL", cli_text, FIELD(to),
	  "relays://HOST:PORT; ClickHouse itself, as clickhouses://HOST:PORT/DATABASE; or otlps://HOST:PORT for OpenTelemetry; without the s, no TLS; commas separate a fleet's nodes" },
	{ "host", 0, "NAME", set_host, FIELD(queue.sender.host),
	  "this machine's name in the fleet (default: the one that it had when it was sampled)" },
	{ "follow", 'f', NULL, cli_flag, FIELD(follows),
	  "keep pushing new slices, through any outage" },
	{ "every", 0, "TIME", set_span, FIELD(every), "how often --follow pushes (default 1m)" },
	{ "since", 0, "TIME", cli_text, FIELD(since),
	  "pass over earlier slices for good, on the first push" },
	{ "cluster", 0, "NAME", set_cluster, FIELD(queue.sender.cluster),
	  "create the tables as shards of this cluster, on each node in --to" },
	{ "credentials", 0, "FILE", cli_text, FIELD(credentials),
	  "a file with the lines user=NAME and password=SECRET" },
	{ "summarize", 0, NULL, cli_flag, FIELD(summarizes),
	  "push nothing, and make the whole fleet's summaries, which speed up queries" },
	{ "expire", 0, "TIME", set_span, FIELD(expire),
	  "push nothing, and delete the whole fleet's days that are older than this" },
	{ "event", 'e', "EVENT", append_event, FIELD(queue.query.selection.events),
	  "for OTLP: only these events; off-cpu is sent only if it is named" },
	{ "state", 0, "DIR", cli_text, FIELD(otlp.directory),
	  "for OTLP: keep the position here (default ~/.local/state/everprof)" },
	{ "max-request", 0, "SIZE", set_limit, FIELD(otlp.limit),
	  "for OTLP: the largest request, before compression (default 3M)" },
	{ "debug-dir", 0, "DIR", append_directory, FIELD(queue.query.debug_dirs),
	  "also look here for debug files" },
	{ 0 },
};

static struct error *expire(struct arguments *arguments)
{
	uint16_t first_day = fleet_day(clock_wall() - arguments->expire);
	scoped(buf_release) struct buf time = { 0 };
	uint64_t days;

	if (arguments->follows)
		return error_remedy(error_usage("--expire pushes nothing, so cannot follow"),
				    "run it once a day, on one machine");
	if (arguments->summarizes)
		return error_remedy(error_usage("--expire and --summarize do not go together"),
				    "run one after the other");
	if (arguments->expire < DAY)
		return error_remedy(error_usage("whole days expire, so keep 1d or more"),
				    "write, for example, --expire 30d");
	TRY(schema_expire(&arguments->client, first_day, &days));
	put_time(&time, first_day * DAY);
	say("deleted %" PRIu64 " day%s; the fleet holds nothing from before %s", days, plural(days),
	    buf_text(&time));
	return NULL;
}

static struct error *run_round(struct arguments *arguments)
{
	if (!arguments->queue.outlet)
		TRY(client_log_in(&arguments->client, arguments->credentials));
	if (!arguments->summarizes)
		return queue_drain(&arguments->queue);
	int64_t now = clock_wall();

	return summarizer_run(&arguments->summarizer,
			      arguments->follows ? now - now % SETTLING - SETTLING : now);
}

/* Pushes or summarizes repeatedly until a signal arrives. Prints each note and each error once,
 * however long it lasts. */
static struct error *follow(struct arguments *arguments)
{
	struct queue *queue = &arguments->queue;
	scoped(free_pointer) char *trouble = NULL;
	struct timespec pause = ns_timespec(arguments->every ?: MINUTE);
	size_t said = 0;
	sigset_t ending;

	sigemptyset(&ending);
	sigaddset(&ending, SIGTERM);
	sigaddset(&ending, SIGINT);
	if (arguments->summarizes)
		say("summarizing %s", arguments->to);
	else
		say("following %s into %s", queue->query.selection.database, arguments->to);
	for (int signal = 0; signal <= 0;) {
		struct error *err = run_round(arguments);
		const char *cause = !err ? NULL : err->remedy ?: err->text;

		for (; said < queue->notes.len; said++)
			say("warning: %s", queue->notes.at[said]);
		if (said > MAX_NOTES) {
			texts_release(&queue->notes);
			said = 0;
		}
		if (err && err->kind == ERROR_USAGE && !queue->slices)
			return err;
		bool is_news = !cause != !trouble || (cause && !streq(cause, trouble));

		free(trouble);
		trouble = cause ? estrdup(cause) : NULL;
		if (is_news && err)
			say_error(error_prefix(TAKE(err), "will try again"));
		else if (is_news)
			say("caught up");
		error_free(err);
		memory_trim();
		/* Outside this wait, the signals end the process at once, which is also safe. */
		sigprocmask(SIG_BLOCK, &ending, NULL);
		signal = sigtimedwait(&ending, NULL, &pause);
		sigprocmask(SIG_UNBLOCK, &ending, NULL);
	}
	return NULL;
}

/* Reports on a single push to an OTLP receiver, which `err` has ended, if it is not NULL. */
static struct error *conclude_otlp(const struct arguments *arguments, struct error *err)
{
	const struct otlp_sender *otlp = &arguments->otlp;
	uint64_t slices = arguments->queue.slices;

	if (!err && !slices)
		say("nothing to push: the receiver has been sent every slice");
	else if (!err && !otlp->refused)
		say("pushed %s slice%s with %s sample%s", show_count(slices).text, plural(slices),
		    show_count(otlp->accepted).text, plural(otlp->accepted));
	else if (otlp->accepted)
		say("pushed %s sample%s", show_count(otlp->accepted).text, plural(otlp->accepted));
	if (otlp->rejected)
		say("warning: the receiver rejected %s profile%s in all",
		    show_count(otlp->rejected).text, plural(otlp->rejected));
	if (err || !otlp->refused)
		return err;
	return error_remedy(
		error_failed("the receiver refused %s sample%s", show_count(otlp->refused).text,
			     plural(otlp->refused)),
		otlp->is_in_doubt
			? "see its log; the next push sends again what came after the last request that it accepted"
			: "see its log; it accepted later ones, so they are not sent again");
}

static struct error *push(struct arguments *arguments)
{
	struct queue *queue = &arguments->queue;
	struct selection *selection = &queue->query.selection;

	allow_many_descriptors();
	selection->directory = selection->database = choose_database(selection->database);
	TRY(db_refuse_fleet(selection->database));
	TRY(db_archive_unpack(&selection->directory));
	TRY(range_resolve(selection->directory, arguments->since, NULL, clock_wall(),
			  &selection->range));
	if (selection->range.after_slice)
		return error_usage("--since takes a time here, not a mark");
	if (arguments->follows)
		return follow(arguments);
	struct error *err = queue_drain(queue);

	say_notes(&queue->notes);
	if (queue->outlet)
		return conclude_otlp(arguments, err);
	if (queue->slices)
		say("pushed %s slice%s with %s sample%s", show_count(queue->slices).text,
		    plural(queue->slices), show_count(queue->samples).text, plural(queue->samples));
	else if (!err)
		say("nothing to push: the fleet is up to date");
	return err;
}

static struct error *summarize(struct arguments *arguments)
{
	struct summarizer *summarizer = &arguments->summarizer;

	if (arguments->since || arguments->queue.sender.host)
		return error_remedy(error_usage("--summarize covers all hosts and all time"),
				    "leave --host and --since out");
	summarizer->client = &arguments->client;
	summarizer->cluster = arguments->queue.sender.cluster;
	summarizer->notes = &arguments->queue.notes;
	arguments->client.timeout = SUMMARY_TIMEOUT;
	if (arguments->follows)
		return follow(arguments);
	struct error *err = run_round(arguments);

	say_notes(summarizer->notes);
	if (summarizer->made)
		say("made %s summar%s", show_count(summarizer->made).text,
		    summarizer->made == 1 ? "y" : "ies");
	else if (!err && !summarizer->notes->len)
		say("nothing to summarize: the summaries are up to date");
	return err;
}

static struct error *push_otlp(struct arguments *arguments)
{
	if (arguments->expire || arguments->summarizes || arguments->queue.sender.cluster ||
	    arguments->credentials)
		return error_remedy(
			error_usage(
				"an OTLP receiver takes no --cluster, --credentials, --expire or --summarize"),
			"those are for a fleet; a login goes in OTEL_EXPORTER_OTLP_HEADERS");
	TRY(otlp_sender_init(&arguments->otlp, arguments->to, arguments->queue.sender.host,
			     &arguments->queue));
	return push(arguments);
}

static void arguments_release(struct arguments *arguments)
{
	queue_release(&arguments->queue);
	summarizer_release(&arguments->summarizer);
	client_release(&arguments->client);
	otlp_sender_release(&arguments->otlp);
}

struct error *cmd_push(struct invocation *call)
{
	scoped(arguments_release) struct arguments arguments = {
		.queue.query.selection = SELECTION_DEFAULT,
		.queue.sender.client = &arguments.client,
		.client.timeout = TIMEOUT,
	};
	const struct cli_group groups[] = {
		{ "Options", database_option, &arguments.queue.query.selection.database },
		{ "", options, &arguments },
		{ 0 },
	};

	TRY(cli_parse(&command, groups, call->argc, call->argv, NULL));
	if (!arguments.to || !strncasecmp(arguments.to, "http", 4) ||
	    !strncasecmp(arguments.to, "grpc", 4))
		return error_remedy(
			error_usage(arguments.to
					    ? "the address does not say what kind of server it is"
					    : "say where to push"),
			"write --to relays://HOST:PORT, --to clickhouse://HOST:PORT/DATABASE, or for OpenTelemetry --to otlp://HOST:PORT");
	if (arguments.every && !arguments.follows)
		return error_remedy(error_usage("--every goes with --follow"), "add --follow");
	if (otlp_is_address(arguments.to))
		return push_otlp(&arguments);
	if (arguments.otlp.directory || arguments.otlp.limit ||
	    arguments.queue.query.selection.events.len)
		return error_remedy(
			error_usage(
				"--event, --state and --max-request are for otlp:// and otlps://"),
			"leave them out");
	TRY(fleet_destination_parse(arguments.to, &arguments.client.address));
	if (arguments.client.address.is_relay &&
	    (arguments.expire || arguments.summarizes || arguments.queue.sender.cluster ||
	     arguments.queue.sender.host))
		return error_remedy(
			error_usage("a relay takes no --host, --cluster, --expire or --summarize"),
			"a host's name is the one that it logs in with; for the others, give ClickHouse's address");
	TRY(client_log_in(&arguments.client, arguments.credentials));
	if (arguments.expire)
		return expire(&arguments);
	return arguments.summarizes ? summarize(&arguments) : push(&arguments);
}
