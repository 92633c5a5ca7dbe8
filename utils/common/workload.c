#include "utils/common/workload.h"

#include <sys/signalfd.h>
#include <sys/timerfd.h>

#include "daemon/config/breakpoints.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/os/task.h"
#include "libbase/text/text.h"
#include "utils/common/option_parsers.h"

enum slot {
	SIGNALS,
	TIMER
};

struct error *workload_set_pid(void *field, const char *value)
{
	return parse_integer(value, 1, INT32_MAX, field);
}

const struct cli_option workload_options[] = {
	{ "pid", 'p', "PID", workload_set_pid, offsetof(struct workload, pid),
	  "watch this running process, until it ends or you press Ctrl-C" },
	{ "duration", 0, "TIME", set_span, offsetof(struct workload, duration),
	  "without a command: stop after this long" },
	{ 0 },
};

/* A leader that has ended stays a zombie while its other threads run. */
static bool process_has_ended(uint64_t pid)
{
	struct task_stat stat;

	return !task_stat_read((uint32_t)pid, false, &stat) ||
	       (stat.state == 'Z' && stat.threads <= 1);
}

static struct error *choose_process(struct workload *workload)
{
	scoped(free_pointer) char *path = eformat("/proc/%" PRIu64 "/status", workload->pid);
	scoped(buf_release) struct buf text = { 0 };
	const char *leader = failed(file_read(AT_FDCWD, path, 1 << 20, &text))
				     ? NULL
				     : strstr(buf_text(&text), "\nTgid:");

	if (!leader || process_has_ended(workload->pid))
		return error_remedy(error_failed("there is no process %" PRIu64, workload->pid),
				    "find its pid with ps or pidof");
	workload->pid = strtoull(leader + strlen("\nTgid:"), NULL, 10);
	return NULL;
}

static struct error *open_descriptors(bool needs_timer, struct pollfd *fds, sigset_t *old_mask)
{
	static const int caught[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGCHLD, SIGPIPE, SIGXFSZ };
	const struct itimerspec interval = { ns_timespec(100 * MILLISECOND),
					     ns_timespec(100 * MILLISECOND) };
	sigset_t mask;

	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&mask);
	for (size_t i = 0; i < ARRAY_LEN(caught); i++)
		sigaddset(&mask, caught[i]);
	sigprocmask(SIG_BLOCK, &mask, old_mask);
	fds[SIGNALS] = (struct pollfd){ .fd = signalfd(-1, &mask, SFD_CLOEXEC), .events = POLLIN };
	fds[TIMER] = (struct pollfd){ .fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC),
				      .events = POLLIN };
	if (fds[SIGNALS].fd < 0 || fds[TIMER].fd < 0 ||
	    (needs_timer && timerfd_settime(fds[TIMER].fd, 0, &interval, NULL) != 0))
		return error_os(errno, "cannot wait for the command");
	return NULL;
}

struct error *workload_prepare(struct workload *workload, struct pollfd *fds)
{
	sigset_t mask;

	TRY(open_descriptors(!workload->words.len, fds, &mask));
	if (!workload->words.len)
		return workload->pid ? choose_process(workload) : NULL;
	if (workload->duration)
		return error_remedy(error_usage("--duration goes with --pid"),
				    "run the command under timeout(1)");
	vec_add(&workload->words, NULL);
	TRY(child_prepare(workload->words.at, &mask, &workload->child, &workload->code));
	workload->pid = (uint64_t)workload->child.pid;
	return NULL;
}

struct error *workload_find_symbols(struct workload *workload, struct event *events, size_t count,
				    struct texts *notes)
{
	for (int stages = workload->child.pid ? 2 : workload->pid != 0;
	     stages-- && breakpoints_lack_addresses(events, count);) {
		if (workload->child.pid)
			TRY(child_advance(&workload->child, &workload->code));
		TRY(breakpoints_search_process(events, count, (uint32_t)workload->pid, notes));
	}
	return NULL;
}

void workload_start(struct workload *workload)
{
	workload->end = workload->duration ? clock_monotonic() + workload->duration : INT64_MAX;
	if (workload->child.pid)
		child_start(&workload->child);
}

static bool ends_with_signal(struct workload *workload, int fd)
{
	struct child *child = &workload->child;
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) != sizeof(info) || info.ssi_signo == SIGPIPE ||
	    info.ssi_signo == SIGXFSZ)
		return false;
	if (info.ssi_signo == SIGCHLD)
		return child->pid && child_has_ended(child, &workload->code);
	/* Forward the signal, unless the terminal sent it: then the command has it already. */
	if (child->pid && info.ssi_code != SI_KERNEL)
		kill(child->pid, (int)info.ssi_signo);
	return !child->pid;
}

bool workload_is_over(struct workload *workload, const struct pollfd *fds)
{
	uint64_t expirations;

	if (fds[SIGNALS].revents && ends_with_signal(workload, fds[SIGNALS].fd))
		return true;
	if (fds[TIMER].revents && read(fds[TIMER].fd, &expirations, sizeof(expirations)) > 0 &&
	    workload->pid && process_has_ended(workload->pid))
		return true;
	return clock_monotonic() >= workload->end;
}

void workload_release(struct workload *workload)
{
	child_abandon(&workload->child);
	texts_release(&workload->words);
}
