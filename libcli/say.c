#include "libcli/say.h"

#include <errno.h>
#include <stdio.h>
#include <syslog.h>

#include "libbase/text/escape.h"

static bool use_syslog;

void say_to_syslog(void)
{
	openlog(program_invocation_short_name, LOG_PID, LOG_DAEMON);
	use_syslog = true;
}

static void emit(int priority, const char *label, const char *text)
{
	scoped(buf_release) struct buf line = { 0 };

	escape_terminal(&line, text);
	if (use_syslog)
		syslog(priority, "%s%s", label, buf_text(&line));
	else
		fprintf(stderr, "%s: %s%s\n", program_invocation_short_name, label,
			buf_text(&line));
}

void say(const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped(free_pointer) char *text = evformat(format, args);
	va_end(args);
	emit(LOG_INFO, "", text);
}

void say_notes(struct texts *notes)
{
	vec_each(note, notes)
		emit(LOG_WARNING, "warning: ", *note);
	texts_release(notes);
}

int say_error(struct error *err)
{
	if (!err)
		return EXIT_SUCCESS;
	int code = err->kind == ERROR_USAGE ? EXIT_USAGE : EXIT_FAILURE;

	emit(LOG_ERR, "", err->text);
	if (err->remedy)
		emit(LOG_ERR, "hint: ", err->remedy);
	error_free(err);
	return code;
}
