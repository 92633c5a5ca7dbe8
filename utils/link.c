#include "utils/link.h"

#include "daemon/settings.h"
#include "libbase/file.h"
#include "libdb/manifest.h"

struct error *link_open(const char *option, struct link *out)
{
	out->database = database_path(option, DAEMON_DATABASE);
	TRY(db_open_directory(out->database, &out->dir));
	return control_connect(out->dir, &out->socket, &out->pid);
}

struct error *link_open_running(const char *option, struct link *out)
{
	TRY(link_open(option, out));
	if (out->socket < 0)
		return error_remedy(error_failed("no daemon is running on %s", out->database),
				    "'everprof start' starts one; reports work without it");
	return NULL;
}

void link_close(struct link *link)
{
	fd_close(&link->socket);
	fd_close(&link->dir);
}
