#include "libbase/error.h"

#include <errno.h>

struct error *error_new(enum error_kind kind, const char *format, ...)
{
	struct error *err = ecalloc(1, sizeof(*err));

	err->kind = kind;
	err->text = FORMATTED(format);
	return err;
}

struct error *error_os(int errnum, const char *format, ...)
{
	scoped(free_pointer) char *what = FORMATTED(format);
	int saved = errno;

	errno = errnum; /* for %m, because glibc and musl differ on what strerror_r() returns */
	struct error *err = error_failed("%s: %m", what);

	errno = saved;
	err->errnum = errnum;
	return err;
}

struct error *error_remedy(struct error *err, const char *format, ...)
{
	char *remedy = FORMATTED(format);

	free(err->remedy);
	err->remedy = remedy;
	return err;
}

struct error *error_prefix(struct error *err, const char *format, ...)
{
	scoped(free_pointer) char *context = FORMATTED(format);
	scoped(free_pointer) char *cause = err->text;

	err->text = eformat("%s: %s", context, cause);
	return err;
}

void error_free(struct error *err)
{
	if (!err)
		return;
	free(err->text);
	free(err->remedy);
	free(err);
}

bool failed(struct error *err)
{
	bool was_error = err != NULL;

	error_free(err);
	return was_error;
}

bool error_to_note(struct error *err, struct texts *notes)
{
	if (err && err->remedy)
		texts_add_once(notes, "%s; %s", err->text, err->remedy);
	else if (err)
		texts_add_once(notes, "%s", err->text);
	return failed(err);
}
