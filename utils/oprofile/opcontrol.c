#include "utils/oprofile/opcontrol.h"

#include <stdio.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libcli/say.h"
#include "utils/commands.h"
#include "utils/import/foreign.h"
#include "utils/oprofile/classic_events.h"
#include "utils/oprofile/sessions.h"

struct arguments {
	struct control control;
	struct daemonrc changes;
	struct texts events;
	bool lists_events;
};

static const struct cli_command command = {
	.name = "opcontrol",
	.description =
		"Runs a daemon for opreport, apart from the system's, and manages its sessions.\n"
		"Settings are kept in $HOME/.oprofile/daemonrc.",
	.examples = "  opcontrol --separate=kernel --event=CPU_CLK_UNHALTED:100000 --callgraph=16\n"
		    "  opcontrol --reset --start; ./workload; opcontrol --shutdown; opreport -l",
	.is_classic = true,
};

static struct error *set_separate(void *field, const char *value)
{
	static const char *const choices[] = { "none",	 "library", "lib", "kernel",
					       "thread", "cpu",	    "all" };
	static const unsigned meanings[] = { 0, 1, 1, 3, 4, 8, 15 };
	static const char *const names[] = { "SEPARATE_LIB", "SEPARATE_KERNEL", "SEPARATE_THREAD",
					     "SEPARATE_CPU" };
	scoped(texts_release) struct texts words = { 0 };
	unsigned bits = 0;
	size_t found;

	text_split(value, &words);
	vec_each(word, &words) {
		TRY(text_choose("thing to separate", *word, choices, ARRAY_LEN(choices), &found));
		bits |= meanings[found];
	}
	for (unsigned i = 0; i < ARRAY_LEN(names); i++)
		daemonrc_set(field, names[i], bits >> i & 1 ? "1" : "0");
	return NULL;
}

static struct error *set_callgraph(void *field, const char *value)
{
	uint64_t depth;

	TRY(parse_integer(value, 0, UINT32_MAX, &depth));
	daemonrc_set(field, "CALLGRAPH", value);
	return NULL;
}

/* The caller frees the result. */
static char *absolute(const char *path)
{
	scoped(free_pointer) char *here = *path == '/' ? NULL : getcwd(NULL, 0);
	char *whole = realpath(path, NULL);

	if (!whole)
		path_tidy(whole = eformat("%s/%s", here ? here : "", path));
	return whole;
}

static struct error *set_images(void *field, const char *value)
{
	scoped(texts_release) struct texts paths = { 0 };
	scoped(buf_release) struct buf list = { 0 };

	text_split(streq(value, "all") ? "" : value, &paths);
	vec_each(path, &paths) {
		scoped(free_pointer) char *whole = absolute(*path);

		buf_printf(&list, "%s%s", list.len ? "," : "", whole);
	}
	daemonrc_set(field, "IMAGE_FILTER", buf_text(&list));
	return NULL;
}

static struct error *set_vmlinux(void *field, const char *value)
{
	struct arguments *arguments = field;
	scoped(free_pointer) char *path = value ? absolute(value) : estrdup("none");

	if (value && access(path, R_OK) != 0)
		return error_remedy(error_os(errno, "cannot read %s", value),
				    "leave it out: the kernel's names need no file");
	if (!value)
		texts_add_once(
			&arguments->control.notes,
			"--no-vmlinux is not needed: the kernel's names come from /proc/kallsyms");
	daemonrc_set(&arguments->changes, "VMLINUX", path);
	return NULL;
}

static struct error *set_session_dir(void *field, const char *value)
{
	scoped(free_pointer) char *path = absolute(value);

	daemonrc_set(field, "SESSION_DIR", path);
	return NULL;
}

static struct error *set_cgroup(void *field, const char *value)
{
	daemonrc_set(field, "CGROUP", streq(value, "all") ? "" : value);
	return NULL;
}

static struct error *set_save(void *field, const char *value)
{
	struct control *control = field;

	if (strpbrk(value, "/,") || *value == '.' || strlen(value) > 150 ||
	    streq(value, OP_CURRENT))
		return error_remedy(error_usage("'%s' cannot name a session", value),
				    "give a word without / and commas");
	control->saved_name = value;
	control->actions[DO_SAVE] = true;
	return NULL;
}

#define FIELD(name) offsetof(struct arguments, name)
#define ACTION(name) cli_flag, FIELD(control.actions[name])

static const struct cli_option options[] = {
	{ "start", 's', NULL, ACTION(DO_START), "start sampling, and the daemon if need be" },
	{ "start-daemon", 0, NULL, ACTION(DO_START_DAEMON), "start the daemon, without sampling" },
	{ "dump", 'd', NULL, ACTION(DO_DUMP), "make the samples so far visible to reports" },
	{ "stop", 't', NULL, ACTION(DO_STOP), "stop sampling; the daemon stays" },
	{ "shutdown", 'h', NULL, ACTION(DO_SHUTDOWN), "stop sampling and the daemon" },
	{ "deinit", 0, NULL, ACTION(DO_SHUTDOWN), "the same" },
	{ "reset", 0, NULL, ACTION(DO_RESET), "empty the current session" },
	{ "save", 0, "NAME", set_save, FIELD(control),
	  "give the current session a name, and begin another" },
	{ "status", 0, NULL, ACTION(DO_STATUS), "show the daemon's state and the settings" },
	{ "list-events", 'l', NULL, cli_flag, FIELD(lists_events), "as ophelp does" },
	{ "event", 'e', "EVENT", append_events, FIELD(events),
	  "NAME:count[:unitmask[:kernel[:user]]], or default; may be repeated" },
	{ "separate", 'p', "LIST", set_separate, FIELD(changes),
	  "keep apart: none, library, kernel, thread, cpu or all" },
	{ "callgraph", 'c', "DEPTH", set_callgraph, FIELD(changes), "above 0, keep whole stacks" },
	{ "image", 'i', "PATH,...", set_images, FIELD(changes),
	  "report only these binaries; or all" },
	{ "vmlinux", 0, "FILE", set_vmlinux, 0,
	  "the kernel's file, for its lines and instructions" },
	{ "no-vmlinux", 0, NULL, set_vmlinux, 0, "forget that file" },
	{ "session-dir", 0, "DIR", set_session_dir, FIELD(changes), "instead of " OP_SESSION_DIR },
	{ "cgroup", 0, "PATH", set_cgroup, FIELD(changes), "sample only this cgroup; or all" },
	{ "setup", 0, NULL, cli_ignore, 0, NULL },
	{ 0 },
};

/* Options that are accepted and ignored. They configured OProfile's kernel driver, or obsolete
 * machines. */
static const struct cli_option obsolete_options[] = {
	{ "init", 0, NULL, cli_ignore, 0, NULL },
	{ "kernel-range", 0, "LO,HI", cli_ignore, 0, NULL },
	{ "buffer-size", 0, "N", cli_ignore, 0, NULL },
	{ "buffer-watershed", 0, "N", cli_ignore, 0, NULL },
	{ "cpu-buffer-size", 0, "N", cli_ignore, 0, NULL },
	{ "note-table-size", 0, "N", cli_ignore, 0, NULL },
	{ "xen", 0, "FILE", cli_ignore, 0, NULL },
	{ "active-domains", 0, "LIST", cli_ignore, 0, NULL },
	{ "s390hwsampbufsize", 0, "N", cli_ignore, 0, NULL },
	{ "verbose", 'V', "[LIST]", cli_ignore, 0, NULL },
	{ 0 },
};

static const char *directory_of(const struct daemonrc *rc)
{
	return *daemonrc_get(rc, "SESSION_DIR") ? daemonrc_get(rc, "SESSION_DIR") : OP_SESSION_DIR;
}

static struct error *apply_changes(struct arguments *arguments)
{
	struct control *control = &arguments->control;
	const struct texts *pairs = &arguments->changes.pairs;
	bool is_running = control_finds_daemon(directory_of(&control->in_use));
	bool changes_any = false;

	for (size_t i = 0; i < pairs->len; i += 2) {
		changes_any |=
			!streq(daemonrc_get(&control->wanted, pairs->at[i]), pairs->at[i + 1]);
		daemonrc_set(&control->wanted, pairs->at[i], pairs->at[i + 1]);
	}
	control->directory = estrdup(
		directory_of(is_running && !*daemonrc_get(&arguments->changes, "SESSION_DIR")
				     ? &control->in_use
				     : &control->wanted));
	TRY(sessions_check_own(control->directory));
	if (!changes_any)
		return NULL;
	if (is_running && streq(control->directory, directory_of(&control->in_use)) &&
	    !control->actions[DO_SHUTDOWN])
		texts_add(&control->notes,
			  "the daemon is running, so the new settings wait until after --shutdown");
	return daemonrc_write(is_running ? RC_WAITING : RC_IN_USE, &control->wanted);
}

static struct error *run(struct arguments *arguments, const struct invocation *call)
{
	const struct cli_group groups[] = { { "Options", options, arguments },
					    { "", obsolete_options, NULL },
					    { 0 } };
	struct control *control = &arguments->control;
	scoped(texts_release) struct texts usable = { 0 };
	scoped(texts_release) struct texts later = { 0 };

	TRY(cli_parse(&command, groups, call->argc, call->argv, NULL));
	if (call->argc < 2)
		return error_remedy(error_usage("there is nothing to do"),
				    "see 'opcontrol --help'");
	for (const struct cli_option *option = obsolete_options; option->name; option++) {
		if (cli_was_given(option))
			texts_add(&control->notes, "--%s is not needed any more, and has no effect",
				  option->name);
	}
	if (arguments->events.len) {
		TRY(classic_events(&arguments->events, USE_SAMPLE, false, &usable, &later));
		daemonrc_set_events(&arguments->changes, &arguments->events);
	}
	TRY(daemonrc_read(RC_IN_USE, &control->in_use));
	TRY(daemonrc_read(RC_IN_USE, &control->wanted));
	TRY(daemonrc_read(RC_WAITING, &control->wanted));
	TRY(apply_changes(arguments));
	return control_carry_out(control);
}

struct error *cmd_opcontrol(struct invocation *call)
{
	struct arguments arguments = { 0 };
	struct error *err = run(&arguments, call);

	fflush(stdout);
	say_notes(&arguments.control.notes);
	daemonrc_release(&arguments.control.in_use);
	daemonrc_release(&arguments.control.wanted);
	daemonrc_release(&arguments.changes);
	texts_release(&arguments.events);
	free(arguments.control.directory);
	call->argc = 1; /* ophelp without arguments lists the events */
	return err || !arguments.lists_events ? err : cmd_ophelp(call);
}
