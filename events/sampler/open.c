/* Opening a sampler's events and rings. */
#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "events/open_errors.h"
#include "events/pmu.h"
#include "events/sampler/internal.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define KB ((size_t)1024)
#define LARGEST_RING (32768 * KB)
#define SMALLEST_RING (16 * KB)
#define MEM_LOADS_AUX 0x8203
#define BESIDE_COPY 1024 /* an upper estimate of a sample's size without its stack copy */

/* A ring to be opened. */
struct wish {
	int cpu;
	enum ring_role role;
	size_t event;
	const struct encoding *encoding;
	int *leaders; /* group leaders by thread, from RING_COPIES for RING_ALL; or NULL */
};

static struct error *map_ring(struct sampler *sampler, struct stream *stream, int fd, size_t size)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
	int errnum = ring_map(&stream->ring, fd, MAX(size / (size_t)getpagesize(), 1));

	if (!errnum && stream->has_samples && sampler->config.events[stream->event].is_spe)
		errnum = spe_area_map(&stream->spe, &stream->ring, fd, (int)stream->cpu,
				      MAX(4 * size, 2 * (size_t)getpagesize()));
	if (errnum) {
		struct error *err = error_os(errnum, "cannot lock memory for the sample rings");

		err->kind = ERROR_BUSY;
		return error_remedy(
			err,
			"raise the sysctl kernel.perf_event_mlock_kb or 'ulimit -l', or grant CAP_IPC_LOCK");
	}
	if (stream->spills)
		return NULL;
	if (epoll_ctl(sampler->epoll, EPOLL_CTL_ADD, fd, &wanted) != 0)
		return error_os(errno, "cannot watch a sample ring");
	const struct event *event = &sampler->config.events[stream->event];

	if (stream->copy && event->kind == EVENT_TIMER) {
		int64_t samples = (int64_t)(stream->ring.size / 2 / (stream->copy + BESIDE_COPY));
		int64_t time = MAX(samples * SECOND / (int64_t)MAX(event_expected_hz(event), 1), 1);

		sampler->steady_for = MIN(sampler->steady_for ?: time, time);
	} else if (epoll_ctl(sampler->bursty, EPOLL_CTL_ADD, fd, &wanted) != 0) {
		return error_os(errno, "cannot watch a sample ring");
	}
	return NULL;
}

static struct stream stream_for(const struct sampler *sampler, struct wish wish,
				const struct perf_event_attr *attr)
{
	bool is_written_by_program = wish.role == RING_TRIMMED || wish.role == RING_SPILLED;
	uint64_t period = is_written_by_program ? event_timer_period(sampler->config.events, 1)
						: attr->sample_period;

	return (struct stream){
		.cpu = (uint32_t)wish.cpu,
		.event = (uint32_t)wish.event,
		.sample_type = attr->sample_type,
		.has_samples = ring_has_samples(wish.role),
		.has_returns = wish.role == RING_SWITCHES,
		.copy = attr->sample_stack_user,
		.is_shed = sampler->config.stack_copy && !attr->sample_stack_user &&
			   (attr->sample_type & PERF_SAMPLE_IP),
		.period = attr->sample_type & PERF_SAMPLE_PERIOD ? 0 : period,
		.is_gapless = ring_has_samples(wish.role) && !is_written_by_program &&
			      sampler->config.events[wish.event].kind == EVENT_TIMER &&
			      !attr->exclude_idle && !attr->exclude_user && !attr->exclude_kernel &&
			      !attr->inherit,
		.spills = wish.role == RING_TRIMMED,
		.lends = wish.role == RING_COPIES,
		.borrows = wish.role == RING_ALL && wish.leaders,
	};
}

static struct perf_target target_of(const struct sampler_config *config, struct wish wish,
				    size_t thread)
{
	const struct event *event = &config->events[wish.event];
	/* Mapping records come from every cgroup: a process may set itself up outside the watched
	 * one. */
	bool is_confined = ring_has_samples(wish.role) && event->kind != EVENT_OFF_CPU &&
			   wish.role != RING_TRIMMED && wish.role != RING_SPILLED;

	if (ring_follows_threads(config, wish.role, event))
		return (struct perf_target){ (int)config->threads[thread], -1, wish.cpu };
	return (struct perf_target){ -1, is_confined ? config->cgroup : -1, wish.cpu };
}

static int open_descriptor(struct wish wish, size_t thread, struct perf_event_attr *attr,
			   struct perf_target target)
{
	if (!wish.leaders)
		return perf_open(attr, target);
	if (wish.role == RING_COPIES)
		return wish.leaders[thread] = perf_open(attr, target);
	/* A group member starts and stops with its leader. */
	attr->disabled = attr->enable_on_exec = attr->pinned = 0;
	errno = ESRCH;
	return wish.leaders[thread] < 0 ? -1
					: perf_open_in_group(attr, target, wish.leaders[thread]);
}

/* Since Sapphire Rapids, the source of a load is right only while the mem-loads-aux event
 * counts. */
static int open_with_escort(struct sampler *sampler, struct perf_event_attr *attr,
			    struct perf_target target)
{
	struct perf_event_attr escort = { .type = attr->type,
					  .config = MEM_LOADS_AUX,
					  .inherit = attr->inherit,
					  .exclude_kernel = attr->exclude_kernel,
					  .exclude_hv = attr->exclude_hv,
					  .use_clockid = 1,
					  .clockid = attr->clockid };
	int leader = perf_open(&escort, target);

	return leader < 0 ? -1
			  : perf_open_in_group(attr, target, *vec_add(&sampler->escorts, leader));
}

static struct error *feed_from_switches(struct sampler *sampler, struct wish wish, int ring_fd)
{
	if (wish.event != sampler->off_cpu || wish.role == RING_MAPPINGS)
		return NULL;
	return offcpu_filter_write_to(sampler->offcpu_filter,
				      wish.role == RING_SWITCHES  ? OFFCPU_RETURNS
				      : wish.role == RING_RESERVE ? OFFCPU_RESERVE
								  : OFFCPU_SAMPLES,
				      wish.cpu, ring_fd);
}

/* Opens one ring on one CPU, and a descriptor for each thread that writes to it. */
static struct error *open_stream(struct sampler *sampler, struct wish wish)
{
	const struct sampler_config *config = &sampler->config;
	const struct event *event = &config->events[wish.event];
	const struct event *blamed = wish.role == RING_MAPPINGS ? &event_cpu_clock : event;
	struct perf_event_attr attr =
		ring_attr(config, sampler->budget, wish.role, event, wish.encoding);
	size_t size = ring_size(config, sampler->budget, wish.role, event);
	int ring_fd = -1;

	for (size_t i = 0; i < (attr.inherit ? config->thread_count : 1); i++) {
		int fd = open_descriptor(wish, i, &attr, target_of(config, wish, i));

		if (fd < 0 && errno == ENODATA)
			fd = open_with_escort(sampler, &attr, target_of(config, wish, i));
		if (fd < 0 && errno == ESRCH)
			continue; /* the thread has just ended */
		if (fd < 0)
			return perf_explain(blamed, USE_SAMPLE, target_of(config, wish, i), errno);
		vec_add(&sampler->descriptors, { .fd = fd,
						 .stream = sampler->streams.len - (ring_fd >= 0),
						 .role = wish.role });
		if (ring_fd >= 0) {
			if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) != 0)
				return error_os(errno,
						"cannot share a sample ring between threads");
			continue;
		}
		ring_fd = fd;
		vec_add(&sampler->losses, { 0 });
		TRY(map_ring(sampler, vec_add(&sampler->streams, stream_for(sampler, wish, &attr)),
			     fd, size));
	}
	if (ring_fd < 0)
		return perf_explain(blamed, USE_SAMPLE, target_of(config, wish, 0), ESRCH);
	if (ring_has_samples(wish.role))
		sampler->precision[wish.event] =
			MIN(sampler->precision[wish.event], (unsigned)attr.precise_ip);
	return feed_from_switches(sampler, wish, ring_fd);
}

static int last_descriptor(const struct sampler *sampler)
{
	return sampler->descriptors.at[sampler->descriptors.len - 1].fd;
}

/* Opens an event that writes to the last ring. `copy` is the size of its stack copies. */
static struct error *open_beside(struct sampler *sampler, struct wish wish, uint32_t copy, int *fd)
{
	const struct sampler_config *config = &sampler->config;
	struct perf_event_attr attr =
		ring_attr(config, sampler->budget, wish.role, config->events, wish.encoding);

	attr.sample_stack_user = copy;
	if (wish.role == RING_TRIMMED && !copy) /* for the pieces of stacks */
		attr.exclude_callchain_kernel = attr.exclude_callchain_user = 1;
	*fd = perf_open(&attr, target_of(config, wish, 0));
	if (*fd < 0)
		return perf_explain(config->events, USE_SAMPLE, target_of(config, wish, 0), errno);
	if (ioctl(*fd, PERF_EVENT_IOC_SET_OUTPUT, last_descriptor(sampler)) == 0)
		return NULL;
	fd_close(fd);
	return error_failed("cannot share a sample ring between events");
}

/* Opens the outputs of the timer's BPF program on one CPU, and then the timer. */
static struct error *open_with_program(struct sampler *sampler, struct wish wish)
{
	struct timer_program *program = sampler->timer_program;
	volatile struct timer_cpu *shared = timer_program_cpu(program, (uint32_t)wish.cpu);
	int fd;

	shared->full_copy = (uint32_t)sampler->budget.copy;
	shared->most_stack = kernel_may_read_users() ? (uint32_t)sampler->config.most_stack : 0;
	shared->skips_idle = sampler->config.idle_task == IDLE_EXCLUDED;
	shared->wakes_for_files = sampler->wakes_for_files;
	wish.role = RING_TRIMMED;
	TRY(open_stream(sampler, wish));
	TRY(timer_program_write_to(program, wish.cpu, COPY_SIZES - 1, last_descriptor(sampler)));
	for (unsigned size = 0; size < COPY_SIZES - 1; size++) {
		TRY(open_beside(sampler, wish, copy_size(shared->full_copy, size), &fd));
		TRY(timer_program_write_to(program, wish.cpu, size,
					   *vec_add(&sampler->escorts, fd)));
	}
	TRY(open_beside(sampler, wish, 0, &fd));
	TRY(timer_program_write_to(program, wish.cpu, OUTPUT_OF_PIECES,
				   *vec_add(&sampler->escorts, fd)));
	wish.role = RING_SPILLED;
	TRY(open_stream(sampler, wish));
	TRY(timer_program_write_to(program, wish.cpu, OUTPUT_WITHOUT_COPY,
				   last_descriptor(sampler)));
	/* The program may have run for a forerunner. */
	sampler->losses.at[sampler->losses.len - 1].due = (double)shared->runs;
	wish.role = RING_TIMER;
	TRY(open_beside(sampler, wish, 0, &fd));
	vec_add(&sampler->descriptors,
		{ .fd = fd, .stream = sampler->streams.len - 1, .role = RING_TIMER });
	return timer_program_attach(program, fd);
}

static struct error *open_event(struct sampler *sampler, int cpu, size_t number)
{
	const struct event *event = &sampler->config.events[number];
	struct wish wish = { cpu, RING_ALL, number, encoding_for_cpu(PMU_ROOT, event, cpu), NULL };
	scoped(free_pointer) int *leaders = ecalloc(sampler->config.thread_count + 1, sizeof(int));

	if (!wish.encoding)
		return NULL;
	if (sampler->timer_program && !number)
		return open_with_program(sampler, wish);
	if (!sampler->budget.copy || event->is_spe ||
	    (event->kind == EVENT_BREAKPOINT && sampler->budget.spares_breakpoints))
		return open_stream(sampler, wish);
	wish.leaders = event_is_exhaustive(event) ? leaders : NULL;
	wish.role = wish.leaders ? RING_COPIES : RING_SAMPLES;
	TRY(open_stream(sampler, wish));
	wish.role = wish.leaders ? RING_ALL : RING_RESERVE;
	return open_stream(sampler, wish);
}

static struct error *open_cpu(struct sampler *sampler, int cpu)
{
	for (size_t event = 0; event < sampler->config.event_count; event++)
		TRY(open_event(sampler, cpu, event));
	if (sampler->offcpu_filter) {
		TRY(open_stream(sampler,
				(struct wish){ cpu, RING_SWITCHES, sampler->off_cpu, NULL, NULL }));
		TRY(offcpu_filter_watch(sampler->offcpu_filter,
					(struct perf_target){ -1, sampler->config.cgroup, cpu }));
	}
	return open_stream(sampler, (struct wish){ cpu, RING_MAPPINGS, 0, NULL, NULL });
}

static struct error *watch_switches(struct sampler *sampler, const struct cpu_list *cpus,
				    const struct bpf_programs *walker)
{
	const struct sampler_config *config = &sampler->config;

	while (sampler->off_cpu < config->event_count &&
	       config->events[sampler->off_cpu].kind != EVENT_OFF_CPU)
		sampler->off_cpu++;
	if (sampler->off_cpu == config->event_count)
		return NULL;
	if (config->by_thread || config->user_only)
		return error_remedy(error_failed("off-cpu needs the right to sample whole CPUs"),
				    "run as root, or grant CAP_BPF and CAP_PERFMON");
	return offcpu_filter_open(cpus->at[cpus->len - 1], walker, &sampler->offcpu_filter);
}

/* Has a BPF ring buffer wake the reader. */
static struct error *listen_to(struct sampler *sampler, int fd)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };

	if (epoll_ctl(sampler->epoll, EPOLL_CTL_ADD, fd, &wanted) != 0 ||
	    epoll_ctl(sampler->bursty, EPOLL_CTL_ADD, fd, &wanted) != 0)
		return error_os(errno, "cannot watch a sample ring");
	return NULL;
}

static struct error *load_programs(struct sampler *sampler, const struct cpu_list *cpus)
{
	const struct sampler *forerunner = sampler->config.forerunner;
	const struct bpf_programs *walker = NULL;
	int highest = cpus->at[cpus->len - 1];

	if (sampler->budget.walks) {
		TRY(walker_load(sampler->config.walker, cpus->len, &walker));
		TRY(listen_to(sampler, walker_fd(sampler->config.walker)));
	}
	TRY(watch_switches(sampler, cpus, walker));
	if (!sampler->budget.trims)
		return NULL;
	if (forerunner && forerunner->budget.walks == sampler->budget.walks)
		sampler->timer_program = timer_program_share(forerunner->timer_program, highest);
	if (!sampler->timer_program)
		TRY(timer_program_open(highest, walker, &sampler->timer_program));
	return listen_to(sampler, timer_program_fd(sampler->timer_program));
}

static struct error *open_streams(struct sampler *sampler, const struct cpu_list *cpus)
{
	sampler->epoll = epoll_create1(EPOLL_CLOEXEC);
	sampler->bursty = epoll_create1(EPOLL_CLOEXEC);
	if (sampler->epoll < 0 || sampler->bursty < 0)
		return error_os(errno, "cannot watch the sample rings");
	for (size_t i = 0; i < sampler->config.event_count; i++)
		sampler->precision[i] = sampler->config.events[i].precise;
	sampler->divisor = 1;
	TRY(load_programs(sampler, cpus));
	vec_each(cpu, cpus) {
		vec_add(&sampler->cpus, *cpu);
		TRY(open_cpu(sampler, *cpu));
	}
	return NULL;
}

static void explain_precision(const struct sampler *sampler, struct texts *notes)
{
	for (size_t i = 0; i < sampler->config.event_count; i++) {
		const struct event *event = &sampler->config.events[i];

		if (sampler->precision[i] < event->precise)
			texts_add(
				notes,
				"%s is sampled at precision %u, the most that the kernel accepts here",
				event->name, sampler->precision[i]);
	}
}

static size_t largest_allowed(const struct sampler_config *config, size_t cpus)
{
	size_t allowed = LARGEST_RING;

	while (allowed > 128 * KB && allowed * cpus * config->event_count > config->ring_memory)
		allowed /= 2;
	return allowed;
}

/* Returns why the first event can have no language frames, or NULL. */
static char *language_obstacle(const struct sampler_config *config)
{
	if (!config->walker || ring_can_trim(config) || config->events->kind == EVENT_OFF_CPU)
		return NULL;
	return estrdup(
		config->by_thread || config->user_only
			? "BPF needs root, or CAP_BPF and CAP_PERFMON"
			: "only off-cpu, and cpu-clock as the first event and without modifiers, have language frames");
}

static char *explain_walker(const struct error *err)
{
	if (err->errnum == EINVAL || err->errnum == ESRCH || err->errnum == ENOENT)
		return estrdup(
			"the kernel refuses the BPF program, which needs Linux 5.17 and BTF");
	return err->remedy ? eformat("%s; %s", err->text, err->remedy) : estrdup(err->text);
}

struct error *sampler_open(const struct sampler_config *config, struct texts *notes,
			   struct sampler **out)
{
	scoped(cpus_release) struct cpu_list cpus = { 0 };
	bool spares_breakpoints = false;
	scoped(free_pointer) char *problem = language_obstacle(config);
	bool trims = ring_can_trim(config);
	bool walks = config->walker &&
		     (trims || config->events[config->event_count - 1].kind == EVENT_OFF_CPU);

	for (size_t i = 0; i < config->event_count; i++) {
		TRY(event_check_rate(&config->events[i]));
		TRY(perf_check_visible(&config->events[i], config->user_only));
	}
	TRY(cpus_online(&cpus));
	size_t allowed = largest_allowed(config, cpus.len);

	for (size_t largest = allowed;;) {
		struct sampler *sampler = ecalloc(1, sizeof(*sampler));

		sampler->config = *config;
		sampler->budget = ring_budget_for(config, largest, trims);
		sampler->budget.spares_breakpoints = spares_breakpoints;
		sampler->budget.walks = walks;
		struct error *err = open_streams(sampler, &cpus);

		if (!err) {
			ring_budget_explain(config, sampler->budget, largest < allowed, notes);
			explain_precision(sampler, notes);
			sampler->language_problem = TAKE(problem);
			*out = sampler;
			return NULL;
		}
		sampler_close(sampler);
		if (err->errnum == ENOSPC && !spares_breakpoints) {
			spares_breakpoints = true;
		} else if (err->kind == ERROR_BUSY && largest > SMALLEST_RING) {
			largest /= 2;
		} else if (walks) {
			walks = false;
			problem = problem ?: explain_walker(err);
		} else if (trims) { /* the kernel's own samples need no BPF */
			trims = false;
		} else {
			return err;
		}
		error_free(err);
	}
}

size_t sampler_memory(const struct sampler *sampler)
{
	size_t size = sampler->config.walker ? walker_memory(sampler->config.walker) : 0;

	vec_each(stream, &sampler->streams)
		size += stream->ring.size + stream->spe.size + (size_t)getpagesize();
	return size;
}

const char *sampler_language_problem(const struct sampler *sampler)
{
	return sampler->language_problem;
}

unsigned sampler_precision(const struct sampler *sampler, size_t event)
{
	return sampler->precision[event];
}

void sampler_close(struct sampler *sampler)
{
	if (!sampler)
		return;
	vec_each(stream, &sampler->streams) {
		spe_area_release(&stream->spe);
		buf_release(&stream->pieces);
		ring_release(&stream->ring);
	}
	vec_each(fd, &sampler->escorts)
		close(*fd);
	vec_release(&sampler->escorts);
	vec_each(descriptor, &sampler->descriptors)
		close(descriptor->fd);
	offcpu_filter_close(sampler->offcpu_filter);
	timer_program_close(sampler->timer_program);
	fd_close(&sampler->epoll);
	fd_close(&sampler->bursty);
	merge_release(&sampler->merge);
	cpus_release(&sampler->cpus);
	vec_release(&sampler->streams);
	vec_release(&sampler->losses);
	vec_release(&sampler->descriptors);
	free(sampler->language_problem);
	free(sampler);
}
