#include "pp/symbolize/debuginfod.h"

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/facts.h"

bool remote_is_on(void)
{
	const char *urls = getenv("DEBUGINFOD_URLS");

	return urls && urls[strspn(urls, " ")];
}

#ifdef HAVE_ELFUTILS_DEBUGINFOD_H

#include <elfutils/debuginfod.h>

#include "libbase/os/dynamic.h"

#define LIBRARY "libdebuginfod.so.1"
#define BETWEEN_MESSAGES (2 * SECOND)

#define EACH_FUNCTION(DO) \
	DO(begin)         \
	DO(end)           \
	DO(find_debuginfo) DO(find_executable) DO(find_source) DO(set_progressfn) DO(get_url)
#define DECLARE(name) __typeof__(debuginfod_##name) *name;

struct remote {
	EACH_FUNCTION(DECLARE)
	debuginfod_client *client; /* NULL once it has failed */

	/* The download in hand. */
	void (*progress)(const char *text);
	const char *what;
	int64_t last_message;
	bool announced;
};

/* The library's callback has no context of ours. */
static _Thread_local struct remote *active;

static int on_progress(debuginfod_client *client, long done, long size)
{
	struct remote *remote = active;
	const char *url = remote->get_url(client);
	scoped(free_pointer) char *text = NULL;

	if (url && !remote->announced)
		text = eformat("downloading %s from %s", remote->what, url);
	else if (clock_monotonic() - remote->last_message < BETWEEN_MESSAGES)
		return 0;
	else if (!url)
		text = eformat("still asking debuginfod for %s", remote->what);
	else
		text = eformat("%s: %s%s%s", remote->what, show_bytes((uint64_t)MAX(done, 0)).text,
			       size > 0 ? " of " : "",
			       size > 0 ? show_bytes((uint64_t)size).text : "");
	remote->announced |= url != NULL;
	remote->last_message = clock_monotonic();
	remote->progress(text);
	return 0;
}

static struct remote *remote_of(struct profile *profile)
{
	if (profile->remote)
		return profile->remote;
	struct remote *remote = profile->remote = ecalloc(1, sizeof(*remote));

	if (dynamic_load(remote, LIBRARY, "debuginfod_", EACH_FUNCTION))
		remote->client = remote->begin();
	remote->progress = profile->query->progress;
	if (!remote->client)
		texts_add_once(&profile->notes, "DEBUGINFOD_URLS has no effect without " LIBRARY
						"; on Debian, install libdebuginfod1");
	else if (remote->progress)
		remote->set_progressfn(remote->client, on_progress);
	return remote;
}

char *remote_fetch(struct profile *profile, enum remote_kind kind, const char *build_id,
		   const char *name)
{
	static const char *const titles[] = { [REMOTE_DEBUG] = "debug information for ",
					      [REMOTE_BINARY] = "",
					      [REMOTE_SOURCE] = "" };

	if (!remote_is_on() || !is_build_id(build_id) || (kind == REMOTE_SOURCE && *name != '/') ||
	    !remote_of(profile)->client)
		return NULL;
	struct remote *remote = active = profile->remote;
	scoped(free_pointer) char *what = eformat("%s%s", titles[kind], path_base(name));
	const unsigned char *id = (const unsigned char *)build_id;
	char *path = NULL;

	remote->what = what;
	remote->announced = false;
	remote->last_message = clock_monotonic();
	/* It may be open for writing, so the worker must not get it. */
	scoped(fd_close) int fd =
		kind == REMOTE_DEBUG	? remote->find_debuginfo(remote->client, id, 0, &path)
		: kind == REMOTE_BINARY ? remote->find_executable(remote->client, id, 0, &path)
					: remote->find_source(remote->client, id, 0, name, &path);

	if (fd >= 0)
		return path;
	/* A server that does not answer would make every further image wait too. */
	if (fd != -ENOENT && fd != -EFBIG && fd != -ENAMETOOLONG) {
		error_to_note(error_remedy(error_os(-fd, "cannot get %s from debuginfod", what),
					   "nothing more is asked of it; check DEBUGINFOD_URLS"),
			      &profile->notes);
		remote->end(TAKE(remote->client));
	}
	return NULL;
}

void remote_release(struct profile *profile)
{
	if (profile->remote && profile->remote->client)
		profile->remote->end(profile->remote->client);
	free(TAKE(profile->remote));
}

#else

char *remote_fetch(struct profile *profile, enum remote_kind kind, const char *build_id,
		   const char *name)
{
	(void)kind;
	(void)name;
	if (remote_is_on() && is_build_id(build_id))
		texts_add_once(
			&profile->notes,
			"DEBUGINFOD_URLS has no effect: build Everprof with libdebuginfod-dev installed");
	return NULL;
}

void remote_release(struct profile *profile)
{
	(void)profile;
}

#endif
