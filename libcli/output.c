#include "libcli/output.h"

#include <signal.h>
#include <spawn.h>
#include <sys/ioctl.h>
#include <sys/wait.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define COMMAND_NOT_FOUND 127

static struct error *set_colour(void *field, const char *value)
{
	static const char *const choices[] = { "auto", "always", "never" };
	size_t found;

	TRY(text_choose("choice", value, choices, ARRAY_LEN(choices), &found));
	*(enum colour_choice *)field = (enum colour_choice)found;
	return NULL;
}

const struct cli_option output_options[] = {
	{ "color", 0, "WHEN", set_colour, offsetof(struct output_settings, colour),
	  "auto, always or never; auto colours a terminal unless NO_COLOR is set" },
	{ "colour", 0, "WHEN", set_colour, offsetof(struct output_settings, colour), NULL },
	{ "no-pager", 0, NULL, cli_flag, offsetof(struct output_settings, no_pager),
	  "do not page on a terminal" },
	{ 0 },
};

static bool is_capable_terminal(void)
{
	const char *term = getenv("TERM");

	return isatty(STDOUT_FILENO) && !(term && streq(term, "dumb"));
}

bool output_has_colour(const struct output_settings *settings)
{
	const char *refused = getenv("NO_COLOR");

	if (settings->colour != COLOUR_AUTO)
		return settings->colour == COLOUR_ALWAYS;
	return is_capable_terminal() && !(refused && *refused);
}

static bool fits_the_screen(const struct buf *text)
{
	struct winsize screen = { 0 };
	size_t lines = 0;

	ioctl(STDOUT_FILENO, TIOCGWINSZ, &screen);
	for (size_t i = 0; i < text->len; i++)
		lines += text->data[i] == '\n';
	return lines < (screen.ws_row ? screen.ws_row : 24);
}

/* Returns false if no pager showed the text. */
static bool page(const struct buf *text)
{
	const char *chosen = getenv("EVERPROF_PAGER") ? getenv("EVERPROF_PAGER") : getenv("PAGER");
	scoped(free_pointer) char *command = estrdup(chosen ? chosen : "exec 2>/dev/null less");
	char shell[] = "/bin/sh";
	char flag[] = "-c";
	char *argv[] = { shell, flag, command, NULL };
	posix_spawn_file_actions_t actions;
	int ends[2];
	int status = 0;
	pid_t pid;

	if (!*command || pipe2(ends, O_CLOEXEC) != 0)
		return false;
	setenv("LESS", "FRSX", 0);
	if (getenv("SUDO_UID"))
		setenv("LESSSECURE", "1", 0); /* sudo for reports must not give a root shell */
	posix_spawn_file_actions_init(&actions);
	posix_spawn_file_actions_adddup2(&actions, ends[0], STDIN_FILENO);
	int errnum = posix_spawn(&pid, shell, &actions, NULL, argv, environ);

	posix_spawn_file_actions_destroy(&actions);
	close(ends[0]);
	signal(SIGPIPE, SIG_IGN); /* the pager may exit early */
	signal(SIGINT, SIG_IGN);  /* Ctrl-C is meant for the pager */
	error_free(fd_write_all(ends[1], text->data, text->len));
	close(ends[1]);
	if (!errnum)
		waitpid(pid, &status, 0);
	signal(SIGINT, SIG_DFL);
	return !errnum && !(WIFEXITED(status) && WEXITSTATUS(status) == COMMAND_NOT_FOUND);
}

struct error *output_write(const struct output_settings *settings, const struct buf *text)
{
	if (!settings->no_pager && is_capable_terminal() && !fits_the_screen(text) && page(text))
		return NULL;
	return error_wrap(fd_write_all(STDOUT_FILENO, text->data, text->len), "standard output");
}
