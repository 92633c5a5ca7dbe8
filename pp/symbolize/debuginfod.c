#include "pp/symbolize/debuginfod.h"

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/facts.h"

bool debuginfod_is_on(void)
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

struct debuginfod {
	EACH_FUNCTION(DECLARE)
	debuginfod_client *client; /* NULL once it has failed */

	/* The download in hand. */
	void (*progress)(const char *text);
	const char *what;
	int64_t last_message;
	bool announced;
};

/* The library's callback has no context of ours. */
static _Thread_local struct debuginfod *active;

static int on_progress(debuginfod_client *client, long done, long size)
{
	struct debuginfod *debuginfod = active;
	const char *url = debuginfod->get_url(client);
	scoped(free_pointer) char *text = NULL;

	if (url && !debuginfod->announced)
		text = eformat("downloading %s from %s", debuginfod->what, url);
	else if (clock_monotonic() - debuginfod->last_message < BETWEEN_MESSAGES)
		return 0;
	else if (!url)
		text = eformat("still asking debuginfod for %s", debuginfod->what);
	else
		text = eformat("%s: %s%s%s", debuginfod->what,
			       show_bytes((uint64_t)MAX(done, 0)).text, size > 0 ? " of " : "",
			       size > 0 ? show_bytes((uint64_t)size).text : "");
	debuginfod->announced |= url != NULL;
	debuginfod->last_message = clock_monotonic();
	debuginfod->progress(text);
	return 0;
}

static struct debuginfod *debuginfod_of(struct profile *profile)
{
	if (profile->debuginfod)
		return profile->debuginfod;
	struct debuginfod *debuginfod = profile->debuginfod = ecalloc(1, sizeof(*debuginfod));

	if (dynamic_load(debuginfod, LIBRARY, "debuginfod_", EACH_FUNCTION))
		debuginfod->client = debuginfod->begin();
	debuginfod->progress = profile->query->progress;
	if (!debuginfod->client)
		texts_add_once(&profile->notes, "DEBUGINFOD_URLS has no effect without " LIBRARY
						"; on Debian, install libdebuginfod1");
	else if (debuginfod->progress)
		debuginfod->set_progressfn(debuginfod->client, on_progress);
	return debuginfod;
}

char *debuginfod_fetch(struct profile *profile, enum debuginfod_kind kind, const char *build_id,
		       const char *name)
{
	static const char *const titles[] = {
		[FETCH_DEBUG] = "debug information for ", [FETCH_BINARY] = "", [FETCH_SOURCE] = ""
	};

	if (!debuginfod_is_on() || !is_build_id(build_id) ||
	    (kind == FETCH_SOURCE && *name != '/') || !debuginfod_of(profile)->client)
		return NULL;
	struct debuginfod *debuginfod = active = profile->debuginfod;
	scoped(free_pointer) char *what = eformat("%s%s", titles[kind], path_base(name));
	const unsigned char *id = (const unsigned char *)build_id;
	char *path = NULL;

	debuginfod->what = what;
	debuginfod->announced = false;
	debuginfod->last_message = clock_monotonic();
	/* It may be open for writing, so the worker must not get it. */
	scoped(fd_close) int fd =
		kind == FETCH_DEBUG ? debuginfod->find_debuginfo(debuginfod->client, id, 0, &path)
		: kind == FETCH_BINARY
			? debuginfod->find_executable(debuginfod->client, id, 0, &path)
			: debuginfod->find_source(debuginfod->client, id, 0, name, &path);

	if (fd >= 0)
		return path;
	/* A server that does not answer would make every further image wait too. */
	if (fd != -ENOENT && fd != -EFBIG && fd != -ENAMETOOLONG) {
		error_to_note(error_remedy(error_os(-fd, "cannot get %s from debuginfod", what),
					   "nothing more is asked of it; check DEBUGINFOD_URLS"),
			      &profile->notes);
		debuginfod->end(TAKE(debuginfod->client));
	}
	return NULL;
}

void debuginfod_release(struct profile *profile)
{
	if (profile->debuginfod && profile->debuginfod->client)
		profile->debuginfod->end(profile->debuginfod->client);
	free(TAKE(profile->debuginfod));
}

#else

char *debuginfod_fetch(struct profile *profile, enum debuginfod_kind kind, const char *build_id,
		       const char *name)
{
	(void)kind;
	(void)name;
	if (debuginfod_is_on() && is_build_id(build_id))
		texts_add_once(
			&profile->notes,
			"DEBUGINFOD_URLS has no effect: build Everprof with libdebuginfod-dev installed");
	return NULL;
}

void debuginfod_release(struct profile *profile)
{
	(void)profile;
}

#endif
