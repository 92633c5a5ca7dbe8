#include "daemon/scope.h"

#include <stdio.h>

#include "events/open.h"
#include "libbase/clock.h"
#include "libbase/file.h"
#include "libbase/text.h"

#define DAEMON_HZ 99
#define RECORD_HZ 999
#define DEFAULT_MAX_CPU 1
#define DEFAULT_MAX_MEMORY (256 << 20)
#define DEFAULT_STACK_SIZE (32 << 10)
#define DEFAULT_SLICE (10 * SECOND)

static void choose_defaults(struct scope *scope)
{
	struct settings *settings = &scope->settings;

	if (!settings->event_count) {
		bool counts = perf_delivers_samples(&event_cycles);

		settings->events[settings->event_count++] =
			counts ? &event_cycles : &event_cpu_clock;
		scope->flags |= counts ? 0 : DB_NO_COUNTERS;
	}
	for (size_t i = 0; i + 1 < settings->event_count; i++) {
		if (settings->events[i] == &event_off_cpu) { /* it goes last */
			settings->events[i] = settings->events[i + 1];
			settings->events[i + 1] = &event_off_cpu;
		}
	}
	if (!settings->rate.frequency && !settings->rate.period) {
		settings->rate.frequency = scope->kind == SCOPE_MACHINE ? DAEMON_HZ : RECORD_HZ;
		if (scope->kind == SCOPE_MACHINE && settings->max_cpu <= 0)
			settings->max_cpu = DEFAULT_MAX_CPU;
	}
	if (!settings->max_memory)
		settings->max_memory = DEFAULT_MAX_MEMORY;
	if (!settings->stack_size)
		settings->stack_size = DEFAULT_STACK_SIZE;
	if (!settings->slice)
		settings->slice = DEFAULT_SLICE;
}

/* A timer for each thread starts afresh with it, and so misses most processes that live for less
 * than a period. Whole CPUs are therefore sampled wherever that is allowed. */
static void choose_threads(struct scope *scope)
{
	scoped(pids_release) struct pids family = { 0 };

	if (scope->kind == SCOPE_MACHINE || scope->settings.cgroup || perf_may_sample_cpus())
		return;
	vec_add(&family, scope->pid);
	if (scope->kind == SCOPE_PROCESS)
		pids_add_descendants(&family);
	vec_each(pid, &family)
		pids_of_threads(*pid, &scope->threads);
	if (!scope->threads.len)
		vec_add(&scope->threads, scope->pid);
	scope->flags |= DB_PER_THREAD;
	scope->sampler.threads = scope->threads.at;
	scope->sampler.thread_count = scope->threads.len;
	scope->sampler.start_at_exec = scope->kind == SCOPE_COMMAND;
}

static void identify_machine(struct scope *scope)
{
	scoped(buf_release) struct buf id = { 0 };

	gethostname(scope->host, sizeof(scope->host) - 1);
	if (!failed(file_read(AT_FDCWD, "/proc/sys/kernel/random/boot_id", sizeof(scope->boot_id),
			      &id)))
		memcpy(scope->boot_id, id.data,
		       MIN(strcspn(buf_text(&id), "\n"), sizeof(scope->boot_id) - 1));
}

/* So that a command which is to be watched in a cgroup runs there. */
static struct error *enter_cgroup(struct scope *scope)
{
	const char *current = cgroups_path(&scope->cgroups, 0, scope->pid);
	const char *below = current ? text_after(current, scope->cgroup_path) : NULL;

	if (streq(scope->cgroup_path, "/") || (below && (!*below || *below == '/')))
		return NULL;
	if (scope->kind == SCOPE_PROCESS)
		return error_remedy(error_failed("process %u is not in the cgroup %s", scope->pid,
						 scope->cgroup_path),
				    "leave --cgroup out");
	scoped(fd_close) int fd =
		openat(scope->sampler.cgroup, "cgroup.procs", O_WRONLY | O_CLOEXEC);

	if (fd < 0 || dprintf(fd, "%u", scope->pid) < 0)
		return error_remedy(error_os(errno, "cannot run the command in the cgroup %s",
					     scope->cgroup_path),
				    "run as root, or leave --cgroup out");
	return NULL;
}

static struct error *open_cgroup(struct scope *scope)
{
	TRY(cgroups_open(&scope->cgroups, scope->settings.cgroup, &scope->sampler.cgroup,
			 &scope->cgroup_dir));
	scope->cgroup_path = cgroups_path_of_dir(&scope->cgroups, scope->cgroup_dir);
	return scope->kind == SCOPE_MACHINE ? NULL : enter_cgroup(scope);
}

struct error *scope_resolve(struct scope *scope)
{
	const struct settings *settings = &scope->settings;
	struct sampler_config *sampler = &scope->sampler;

	scope->resolved = true;
	sampler->cgroup = -1;
	cgroups_init(&scope->cgroups);
	if (settings->cgroup)
		TRY(open_cgroup(scope));
	allow_many_descriptors(); /* two or more for each CPU, and for each watched thread */
	identify_machine(scope);
	choose_defaults(scope);
	choose_threads(scope);
	for (size_t i = 0; i < settings->event_count; i++) {
		sampler->events[i] = settings->events[i];
		scope->event_names[i] = settings->events[i]->name;
	}
	sampler->event_count = settings->event_count;
	sampler->rate = settings->rate;
	sampler->call_chains = settings->stacks != STACKS_NONE;
	sampler->stack_copy = settings->stacks == STACKS_UNWIND ? settings->stack_size : 0;
	sampler->ring_memory = settings->max_memory / 4;
	sampler->user_only = !perf_may_sample_kernel();
	scope->flags |= (settings->separate.threads ? DB_HAS_THREADS : 0U) |
			(settings->separate.cpus ? DB_HAS_CPUS : 0U) |
			(sampler->call_chains ? DB_HAS_STACKS : 0U) |
			(sampler->user_only ? DB_USER_ONLY : 0U);
	return NULL;
}

bool scope_reopen_cgroup(struct scope *scope)
{
	struct stat old;
	struct stat now;

	if (!scope->cgroup_dir || fstat(scope->sampler.cgroup, &old) != 0 ||
	    stat(scope->cgroup_dir, &now) != 0 || old.st_ino == now.st_ino)
		return false;
	scoped(fd_close) int fd = open(scope->cgroup_dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);

	return fd >= 0 && dup3(fd, scope->sampler.cgroup, O_CLOEXEC) >= 0;
}

void scope_describe(const struct scope *scope, size_t cpus, unsigned divisor,
		    struct db_tables *tables)
{
	struct db_setup setup = { .flags = scope->flags, .cpus = (uint32_t)cpus };

	setup.host = strpool_add(&tables->strings, scope->host);
	setup.boot_id = strpool_add(&tables->strings, scope->boot_id);
	setup.cgroup = strpool_add(&tables->strings, scope->cgroup_path);
	setup.command = strpool_add(&tables->strings, scope->command);
	tables->slices.at->setup = set_intern(&tables->setups, &setup);
	for (size_t i = 0; i < tables->tallies.len; i++) {
		struct db_tally *tally = &tables->tallies.at[i];

		struct rate rate = scope->settings.rate;
		unsigned slower = scope->settings.events[i] == &event_off_cpu ? 1 : divisor;

		tally->frequency = rate.frequency ? MAX(rate.frequency / slower, 1) : 0;
		tally->period = rate.period * slower;
	}
}

void scope_release(struct scope *scope)
{
	if (scope->resolved)
		fd_close(&scope->sampler.cgroup);
	cgroups_release(&scope->cgroups);
	pids_release(&scope->threads);
	free(TAKE(scope->cgroup_path));
	free(TAKE(scope->cgroup_dir));
}
