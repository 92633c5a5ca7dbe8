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

struct debuginfod_state {
	EACH_FUNCTION(DECLARE)
	debuginfod_client *client; /* NULL once it has failed */

	/* The current download. */
	void (*progress)(const char *text);
	const char *what;
	int64_t last_message;
	bool announced;
};

/* The library passes no context of ours to the progress callback. */
static _Thread_local struct debuginfod_state *active;

static int on_progress(debuginfod_client *client, long done, long size)
{
	struct debuginfod_state *state = active;
	const char *url = state->get_url(client);
	scoped(free_pointer) char *text = NULL;

	if (url && !state->announced)
		text = eformat("downloading %s from %s", state->what, url);
	else if (clock_monotonic() - state->last_message < BETWEEN_MESSAGES)
		return 0;
	else if (!url)
		text = eformat("still asking debuginfod for %s", state->what);
	else
		text = eformat("%s: %s%s%s", state->what, show_bytes((uint64_t)MAX(done, 0)).text,
			       size > 0 ? " of " : "",
			       size > 0 ? show_bytes((uint64_t)size).text : "");
	state->announced |= url != NULL;
	state->last_message = clock_monotonic();
	state->progress(text);
	return 0;
}

static struct debuginfod_state *state_of(struct debuginfod *debuginfod, struct texts *notes)
{
	if (debuginfod->state)
		return debuginfod->state;
	struct debuginfod_state *state = debuginfod->state = ecalloc(1, sizeof(*state));

	if (dynamic_load(state, LIBRARY, "debuginfod_", EACH_FUNCTION))
		state->client = state->begin();
	state->progress = debuginfod->progress;
	if (!state->client)
		texts_add_once(notes, "DEBUGINFOD_URLS has no effect without " LIBRARY
				      "; on Debian, install libdebuginfod1");
	else if (state->progress)
		state->set_progressfn(state->client, on_progress);
	return state;
}

char *debuginfod_fetch(struct debuginfod *debuginfod, struct texts *notes,
		       enum debuginfod_kind kind, const char *build_id, const char *name)
{
	if (!debuginfod_is_on() || !is_build_id(build_id) ||
	    (kind == FETCH_SOURCE && *name != '/') || !state_of(debuginfod, notes)->client)
		return NULL;
	struct debuginfod_state *state = active = debuginfod->state;
	scoped(free_pointer) char *what = eformat(
		"%s%s", kind == FETCH_DEBUG ? "debug information for " : "", path_base(name));
	const unsigned char *id = (const unsigned char *)build_id;
	char *path = NULL;

	state->what = what;
	state->announced = false;
	state->last_message = clock_monotonic();
	/* The descriptor may be open for writing, so the worker must not get it. */
	scoped(fd_close) int fd =
		kind == FETCH_DEBUG    ? state->find_debuginfo(state->client, id, 0, &path)
		: kind == FETCH_BINARY ? state->find_executable(state->client, id, 0, &path)
				       : state->find_source(state->client, id, 0, name, &path);

	if (fd >= 0)
		return path;
	/* A server that does not answer would make every further image wait too. */
	if (fd != -ENOENT && fd != -EFBIG && fd != -ENAMETOOLONG) {
		error_to_note(error_remedy(error_os(-fd, "cannot get %s from debuginfod", what),
					   "nothing more is asked of it; check DEBUGINFOD_URLS"),
			      notes);
		state->end(TAKE(state->client));
	}
	return NULL;
}

void debuginfod_release(struct debuginfod *debuginfod)
{
	if (debuginfod->state && debuginfod->state->client)
		debuginfod->state->end(debuginfod->state->client);
	free(TAKE(debuginfod->state));
}

#else

char *debuginfod_fetch(struct debuginfod *debuginfod, struct texts *notes,
		       enum debuginfod_kind kind, const char *build_id, const char *name)
{
	(void)debuginfod;
	(void)kind;
	(void)name;
	if (debuginfod_is_on() && is_build_id(build_id))
		texts_add_once(
			notes,
			"DEBUGINFOD_URLS has no effect: build Everprof with libdebuginfod-dev installed");
	return NULL;
}

void debuginfod_release(struct debuginfod *debuginfod)
{
	(void)debuginfod;
}

#endif
