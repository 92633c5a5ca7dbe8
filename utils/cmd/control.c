/* everprof stop, flush, mark and reset: each sends one request to the daemon. Reset also works
 * without a daemon. */
#include <stdio.h>

#include "daemon/config/options.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libcli/say.h"
#include "libdb/write/store.h"
#include "pp/time/parse.h"
#include "utils/commands.h"
#include "utils/common/daemon_client.h"
#include "utils/common/query_options.h"

#define LONGEST_MARK 200

static struct error *connect_for(const struct cli_command *command, const struct invocation *call,
				 struct daemon_client *client)
{
	const char *database = NULL;
	const struct cli_group groups[] = { { "Options", database_option, &database }, { 0 } };

	TRY(cli_parse(command, groups, call->argc, call->argv, NULL));
	return daemon_client_open_running(database, client);
}

struct error *cmd_stop(struct invocation *call)
{
	static const struct cli_command command = {
		.name = "everprof stop",
		.description =
			"Stops the daemon. Returns once every sample is sealed and the daemon has gone.",
		.examples = "  sudo everprof stop",
	};
	scoped(daemon_client_close) struct daemon_client client = DAEMON_CLIENT_NONE;

	TRY(connect_for(&command, call, &client));
	return daemon_client_stop(&client);
}

struct error *cmd_flush(struct invocation *call)
{
	static const struct cli_command command = {
		.name = "everprof flush",
		.description =
			"Ends the daemon's slice now. Returns once all samples so far are durable and\n"
			"visible to reports.",
		.examples = "  sudo everprof flush && sudo everprof report",
	};
	scoped(daemon_client_close) struct daemon_client client = DAEMON_CLIENT_NONE;

	TRY(connect_for(&command, call, &client));
	return control_call(client.socket, "flush", NULL, NULL);
}

struct error *cmd_mark(struct invocation *call)
{
	static const struct cli_command command = {
		.name = "everprof mark",
		.operands = "NAME",
		.description =
			"Names this moment. The daemon ends its slice here, so --since NAME and\n"
			"--until NAME select exactly.",
		.examples = "  sudo everprof mark before; ./deploy; sudo everprof mark after\n"
			    "  sudo everprof report --since before --until after",
	};
	const char *database = NULL;
	const struct cli_group groups[] = { { "Options", database_option, &database }, { 0 } };
	scoped(texts_release) struct texts names = { 0 };
	scoped(daemon_client_close) struct daemon_client client = DAEMON_CLIENT_NONE;
	int64_t time;

	TRY(cli_parse(&command, groups, call->argc, call->argv, &names));
	if (names.len != 1 || !*names.at[0] || strlen(names.at[0]) > LONGEST_MARK)
		return error_remedy(
			error_usage("a mark needs one name, of at most %d bytes", LONGEST_MARK),
			"run, for example, 'everprof mark deploy'");
	struct error *err = time_parse(names.at[0], clock_wall(), INT64_MIN, &time);
	bool is_time = !err || err->kind == ERROR_USAGE;

	error_free(err);
	if (is_time)
		return error_remedy(error_usage("'%s' would be read as a time", names.at[0]),
				    "start the name with a word");
	TRY(daemon_client_open_running(database, &client));
	return control_call(client.socket, "mark", names.at[0], NULL);
}

static struct error *confirm(const char *database)
{
	char answer[16] = "";

	if (!isatty(STDIN_FILENO))
		return error_remedy(
			error_failed(
				"this would delete every sample in %s, and there is no terminal to ask on",
				database),
			"add --yes if you mean it");
	fprintf(stderr, "Delete every sample in %s? [y/N] ", database);
	if (fgets(answer, sizeof(answer), stdin))
		answer[strcspn(answer, " \r\n")] = 0;
	if (strcasecmp(answer, "y") != 0 && strcasecmp(answer, "yes") != 0)
		return error_failed("nothing was deleted");
	return NULL;
}

struct error *cmd_reset(struct invocation *call)
{
	static const struct cli_command command = {
		.name = "everprof reset",
		.description =
			"Deletes every sample and every run in a database. A running daemon carries on.",
		.examples = "  sudo everprof reset --yes\n  everprof reset --db everprof.db",
	};
	static const struct cli_option options[] = {
		{ "yes", 'y', NULL, cli_flag, 0, "do not ask first" },
		{ 0 },
	};
	const char *database = NULL;
	bool confirmed = false;
	const struct cli_group groups[] = { { "Options", database_option, &database },
					    { "", options, &confirmed },
					    { 0 } };
	scoped(daemon_client_close) struct daemon_client client = DAEMON_CLIENT_NONE;
	scoped(db_store_close) struct db_store store = DB_STORE_NONE;

	TRY(cli_parse(&command, groups, call->argc, call->argv, NULL));
	if (!database_path(database, NULL) && access(LOCAL_DATABASE, F_OK) == 0)
		say("this concerns the daemon's database; --db " LOCAL_DATABASE
		    " resets the one here");
	TRY(daemon_client_open(database, &client));
	if (!confirmed)
		TRY(confirm(client.database));
	if (client.socket >= 0)
		return control_call(client.socket, "reset", NULL, NULL);
	TRY(db_store_open(client.database, false, &store));
	return error_wrap(db_store_reset(&store), "%s", client.database);
}
