/* everprof relay: receives what a fleet's hosts push, and stores it in ClickHouse. */
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "pp/fleet/push/accounts.h"
#include "pp/fleet/push/relay.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/relay/http_server.h"

/* In seconds. Shorter than a host's timeout, so that the host receives the relay's error. */
#define TIMEOUT 100
#define SUMMARIZE_EVERY (5 * MINUTE)

struct relay {
	struct http_service service;
	struct client client;
	struct sender sender;
	const char *to, *credentials, *hosts;
	int64_t summarize_every; /* 0 for never */
	pid_t summarizer;
	struct accounts accounts;
	struct stat hosts_st; /* the hosts file's status when it was last read */
	char *trouble;	      /* the last error that was printed */
};

static const struct cli_command command = {
	.name = "everprof relay",
	.description =
		"Takes what a fleet's hosts push, and stores it in ClickHouse under the name with\n"
		"which each has logged in. The hosts then need no account there, and can neither\n"
		"read nor forge each other's samples.",
	.examples = "  everprof relay --to clickhouse://localhost/everprof --hosts hosts \\\n"
		    "      --listen :8470 --certificate relay.pem --key relay.key\n"
		    "  everprof push --to relays://ch1.example --follow",
};

static struct error *set_interval(void *field, const char *value)
{
	*(int64_t *)field = 0;
	return strcasecmp(value, "never") == 0 ? NULL : set_span(field, value);
}

#define FIELD(name) offsetof(struct relay, name)

static const struct cli_option options[] = {
	{ "to", 0, "URL", cli_text, FIELD(to),
	  "clickhouse://HOST:PORT/DATABASE, or clickhouses:// for TLS; commas separate a cluster's nodes" },
	{ "hosts", 0, "FILE", set_file, FIELD(hosts),
	  "a line NAME=PASSWORD for each host; it is read again when it changes" },
	{ "listen", 0, "HOST:PORT", cli_text, FIELD(service.address.listen),
	  "where to listen (default 127.0.0.1:" RELAY_PORT "); beyond loopback it needs TLS" },
	{ "certificate", 0, "FILE", set_file, FIELD(service.address.certificate),
	  "for TLS, as PEM" },
	{ "key", 0, "FILE", set_file, FIELD(service.address.key),
	  "the certificate's private key, as PEM" },
	{ "cluster", 0, "NAME", set_cluster, FIELD(sender.cluster),
	  "create the tables as shards of this cluster, on each node in --to" },
	{ "credentials", 0, "FILE", cli_text, FIELD(credentials),
	  "a file with ClickHouse's user=NAME and password=SECRET" },
	{ "summarize", 0, "TIME", set_interval, FIELD(summarize_every),
	  "how often to make the summaries that speed up queries, or 'never' (default 5m)" },
	{ 0 },
};

static bool hosts_have_changed(const struct relay *relay)
{
	struct stat st = { 0 };

	stat(relay->hosts, &st);
	return st.st_ino != relay->hosts_st.st_ino || st.st_size != relay->hosts_st.st_size ||
	       timespec_ns(st.st_ctim) != timespec_ns(relay->hosts_st.st_ctim);
}

/* If the file has an error, the last good list stays in force. An empty list is a good one. */
static struct error *read_hosts(struct relay *relay)
{
	scoped(accounts_release) struct accounts accounts = { 0 };

	if (stat(relay->hosts, &relay->hosts_st) != 0)
		relay->hosts_st = (struct stat){ 0 };
	TRY(accounts_read(relay->hosts, &accounts));
	accounts_release(&relay->accounts);
	relay->accounts = accounts;
	accounts = (struct accounts){ 0 };
	return NULL;
}

static bool admits(void *context, const char *user, const char *password)
{
	struct relay *relay = context;

	if (hosts_have_changed(relay)) {
		say_error(error_wrap(read_hosts(relay), "keeping the earlier hosts"));
		say_error(error_wrap(accounts_expect_some(&relay->accounts, relay->hosts),
				     "admitting nobody"));
	}
	return accounts_admit(&relay->accounts, user, password);
}

static struct error *answer(void *context, const char *user, struct cursor body, struct buf *reply)
{
	struct relay *relay = context;

	relay->sender.host = user;
	struct error *err = client_log_in(&relay->client, relay->credentials)
				    ?: relay_answer(&relay->sender, body, reply);

	if (err && !(relay->trouble && streq(relay->trouble, err->text))) {
		say("for %s: %s", user, err->text);
		free(relay->trouble);
		relay->trouble = estrdup(err->text);
	}
	return err;
}

/* The first round waits too, because the tables are made at the first push. */
static struct error *summarize(const struct relay *relay)
{
	scoped(texts_release) struct texts words = { 0 };
	struct timespec pause = ns_timespec(relay->summarize_every);

	texts_add(&words, "push");
	texts_add(&words, "--summarize");
	texts_add(&words, "--follow");
	texts_add(&words, "--to=%s", relay->to);
	texts_add(&words, "--every=%" PRId64 "ms", MAX(relay->summarize_every / MILLISECOND, 1));
	if (relay->sender.cluster)
		texts_add(&words, "--cluster=%s", relay->sender.cluster);
	if (relay->credentials)
		texts_add(&words, "--credentials=%s", relay->credentials);
	vec_add(&words, NULL);
	nanosleep(&pause, NULL);
	return cmd_push(&(struct invocation){ .argc = (int)words.len - 1, .argv = words.at });
}

/* A round can take minutes, so a process of its own makes them while the relay answers. */
static struct error *start_summarizer(struct relay *relay)
{
	pid_t parent = getpid();

	relay->summarizer = relay->summarize_every ? fork() : 0;
	if (relay->summarizer < 0)
		return error_os(errno, "cannot start a process for the summaries");
	if (getpid() == parent)
		return NULL;
	prctl(PR_SET_PDEATHSIG, SIGKILL);
	_exit(getppid() == parent ? say_error(error_wrap(summarize(relay), "no summaries are made"))
				  : 0);
}

static void relay_release(struct relay *relay)
{
	if (relay->summarizer > 0 && kill(relay->summarizer, SIGKILL) == 0)
		waitpid(relay->summarizer, NULL, 0);
	sender_release(&relay->sender);
	client_release(&relay->client);
	accounts_release(&relay->accounts);
	free(relay->trouble);
}

struct error *cmd_relay(struct invocation *call)
{
	scoped(relay_release) struct relay relay = {
		.service = { .address.listen = "127.0.0.1:" RELAY_PORT,
			     .context = &relay,
			     .admits = admits,
			     .answer = answer },
		.sender.client = &relay.client,
		.client.timeout = TIMEOUT,
		.summarize_every = SUMMARIZE_EVERY,
	};
	const struct cli_group groups[] = { { "Options", options, &relay }, { 0 } };

	TRY(cli_parse(&command, groups, call->argc, call->argv, NULL));
	if (!relay.to || !relay.hosts)
		return error_remedy(error_usage("say where to store, and for whom"),
				    "give --to clickhouse://HOST:PORT/DATABASE and --hosts FILE");
	TRY(fleet_address_parse(relay.to, &relay.client.address));
	TRY(client_log_in(&relay.client, relay.credentials));
	TRY(read_hosts(&relay));
	TRY(accounts_expect_some(&relay.accounts, relay.hosts));
	allow_many_descriptors();
	TRY(start_summarizer(&relay));
	return http_serve(&relay.service);
}
