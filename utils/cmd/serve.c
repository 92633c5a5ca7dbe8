/* everprof serve: serves the web page, and answers its questions from the database. */
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "libdb/admin/archive.h"
#include "libdb/read/path.h"
#include "pp/fleet/fleet.h"
#include "utils/commands.h"
#include "utils/common/option_parsers.h"
#include "utils/serve/account.h"
#include "utils/serve/server.h"

#define DEFAULT_ADDRESS "127.0.0.1:8471"
#define DEFAULT_MEMORY (UINT64_C(280) << 20)
#define LEAST_MEMORY (UINT64_C(1) << 20)

struct arguments {
	struct http_address address;
	struct server_settings server;
	struct annotate_settings sources;
	const char *user;
};

static const struct cli_command command = {
	.name = "everprof serve",
	.description =
		"Serves a web page for exploring a database, an archive or a fleet: from months\n"
		"down to seconds, and from services down to source lines. It prints the page's\n"
		"address, only reads, and runs until it is interrupted.",
	.examples = "  sudo everprof serve\n"
		    "  ssh -t -L 8471:127.0.0.1:8471 db1 sudo everprof serve\n"
		    "  everprof serve --db night.everprof --listen 127.0.0.1:0",
};

static struct error *set_memory(void *field, const char *value)
{
	TRY(parse_size(value, field));
	if (*(uint64_t *)field < LEAST_MEMORY)
		return error_remedy(error_usage("'%s' is too little", value),
				    "give a size with its unit, such as 1G");
	return NULL;
}

#define FIELD(name) offsetof(struct arguments, name)

static const struct cli_option options[] = {
	{ "listen", 0, "ADDRESS:PORT", cli_text, FIELD(address.listen),
	  "where to listen (default " DEFAULT_ADDRESS
	  "); port 0 picks a free one; beyond loopback it needs TLS" },
	{ "certificate", 0, "FILE", set_file, FIELD(address.certificate), "for TLS, as PEM" },
	{ "key", 0, "FILE", set_file, FIELD(address.key), "the certificate's private key, as PEM" },
	{ "name", 0, "HOST", cli_append, FIELD(server.hosts),
	  "a further name by which browsers reach this server" },
	{ "user", 0, "NAME", cli_text, FIELD(user),
	  "for root: run as this user (default: who ran sudo, or nobody)" },
	{ "max-memory", 0, "SIZE", set_memory, FIELD(server.max_memory),
	  "refuse a query that needs more (default 280M)" },
	SOURCE_OPTIONS(FIELD(sources)),
	{ 0 },
};

static void arguments_release(struct arguments *arguments)
{
	texts_release(&arguments->server.hosts);
	annotate_settings_release(&arguments->sources);
}

static struct error *try_fleet(const char *database)
{
	scoped(selection_release) struct selection trial = SELECTION_DEFAULT;

	trial.database = database;
	return db_is_fleet(database) ? fleet_open(&trial, NULL, NULL) : NULL;
}

/* Unpacks an archive, and makes sure that there is something to serve. */
static struct error *open_database(struct selection *selection)
{
	scoped(fd_close) int dir = -1;
	const char *path = selection->directory;

	if (db_is_fleet(selection->database))
		return NULL;
	struct error *err = db_archive_unpack(&selection->directory)
				    ?: db_open_directory(selection->directory, &dir);

	return streq(path, selection->database) ? err : error_wrap(err, "%s", selection->database);
}

struct error *cmd_serve(struct query_options *q)
{
	scoped(arguments_release) struct arguments arguments = {
		.address.listen = DEFAULT_ADDRESS,
		.server = { .served = { q, &arguments.sources }, .max_memory = DEFAULT_MEMORY },
	};
	scoped(account_release) struct account account = ACCOUNT_NONE;
	scoped(http_listener_release) struct http_listener listener = { .fd = -1 };

	q->names_code = q->takes_fleet = q->selects_later = true;
	TRY(query_options_parse_only(q, &command, options, &arguments));
	query_options_choose_database(q);
	TRY(account_prepare(arguments.user, &q->query.selection, &account));
	/* libcurl keeps descriptors, which queries inherit only if they come before the listener.
	 */
	TRY(try_fleet(q->query.selection.database));
	TRY(http_listen(&arguments.address, "the token and the profile", &listener));
	TRY(account_enter(&account));
	TRY(open_database(&q->query.selection));
	if (account.name)
		say("running as %s, who sees only the sources that this user may read; --user chooses another",
		    account.name);
	return server_run(&arguments.server, &listener);
}
