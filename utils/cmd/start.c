/* everprof start: starts the daemon in the background. */
#include "daemon/config/options.h"
#include "libcli/say.h"
#include "utils/commands.h"
#include "utils/common/daemon_client.h"

static const struct cli_command command = {
	.name = "everprof start",
	.description = "Starts the daemon in the background, and returns once sampling is on. The\n"
		       "database is " DAEMON_DATABASE " unless you name another.",
	.examples =
		"  sudo everprof start\n"
		"  sudo everprof start --db /tmp/web -F 999 --cgroup system.slice/nginx.service",
};

struct error *cmd_start(struct invocation *call)
{
	struct settings settings = { 0 };
	const char *database = NULL;
	const struct cli_group groups[] = {
		{ "Options", database_option, &database },
		{ "Collection", collection_options, &settings },
		{ 0 },
	};

	TRY(cli_parse(&command, groups, call->argc, call->argv, NULL));
	return daemon_client_launch(call->argv + 1, (size_t)call->argc - 1, &call->code);
}
