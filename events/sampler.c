#include "events/sampler.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "events/open.h"
#include "events/rings.h"
#include "events/switches.h"
#include "libbase/clock.h"
#include "libbase/cpus.h"
#include "libbase/file.h"
#include "libbase/text.h"

#define KB ((size_t)1024)
#define LARGEST_RING (32768 * KB)
#define SMALLEST_RING (16 * KB)
#define SHORTEST_SHEDDING SECOND
#define LONGEST_SHEDDING (32 * SECOND)

struct descriptor {
	int fd;
	size_t stream;
	enum ring_role role;
	bool stands_still; /* between its last two readings */
	uint64_t time_enabled;
};

struct stream_losses {
	uint64_t counted; /* by the descriptors, which know of losses that no record has told yet */
	uint64_t lost, skipped; /* reported so far */
};

struct sampler {
	VEC(struct stream) streams;
	VEC(struct stream_losses) losses; /* one for each stream */
	VEC(struct descriptor) descriptors;
	struct merge merge;
	struct cpu_list cpus;
	int epoll;
	bool start_at_exec, follows_threads;
	struct ring_budget budget;
	const struct event *events[MAX_EVENTS];
	struct rate rate;
	unsigned divisor;
	struct switches *switches;
	size_t off_cpu; /* its position among the events, or their count */

	bool is_running, is_shedding, is_restrained;
	int64_t shed_until, shed_for;
};

static struct error *map_ring(struct sampler *sampler, struct stream *stream, int fd, size_t size)
{
	struct epoll_event wanted = { .events = EPOLLIN | EPOLLET };
	int errnum = ring_map(&stream->ring, fd, MAX(size / (size_t)getpagesize(), 1));

	if (errnum) {
		struct error *err = error_os(errnum, "cannot lock memory for the sample rings");

		err->kind = ERROR_BUSY;
		return error_remedy(
			err,
			"raise the sysctl kernel.perf_event_mlock_kb or 'ulimit -l', or grant CAP_IPC_LOCK");
	}
	if (epoll_ctl(sampler->epoll, EPOLL_CTL_ADD, fd, &wanted) != 0)
		return error_os(errno, "cannot watch a sample ring");
	return NULL;
}

/* Opens one ring on one CPU, and a descriptor for each thread that writes to it. */
static struct error *open_stream(struct sampler *sampler, const struct sampler_config *config,
				 int cpu, enum ring_role role, size_t event)
{
	bool has_samples = role == RING_SAMPLES || role == RING_RESERVE;
	const struct event *what = config->events[event];
	struct perf_event_attr attr = ring_attr(config, sampler->budget, role, what);
	size_t size = ring_size(config, sampler->budget, role, what);
	struct stream stream = { .cpu = (uint32_t)cpu,
				 .event = (uint32_t)event,
				 .has_samples = has_samples,
				 .copy = attr.sample_stack_user,
				 .is_shed = config->stack_copy && !attr.sample_stack_user };
	/* Mapping records come from every cgroup: a process may set itself up outside the watched
	 * one. */
	struct perf_target target = { -1,
				      has_samples && what != &event_off_cpu ? config->cgroup : -1,
				      cpu };
	int ring_fd = -1;

	for (size_t i = 0; i < MAX(config->thread_count, 1); i++) {
		if (config->thread_count)
			target.tid = (int)config->threads[i];
		int fd = perf_open(&attr, target);

		if (fd < 0 && errno == ESRCH)
			continue; /* the thread has just ended */
		if (fd < 0)
			return perf_explain(what, target, errno);
		vec_add(&sampler->descriptors, { .fd = fd,
						 .stream = sampler->streams.len - (ring_fd >= 0),
						 .role = role });
		if (ring_fd >= 0) {
			if (ioctl(fd, PERF_EVENT_IOC_SET_OUTPUT, ring_fd) != 0)
				return error_os(errno,
						"cannot share a sample ring between threads");
			continue;
		}
		ring_fd = fd;
		stream.sample_type = attr.sample_type;
		vec_add(&sampler->losses, { 0 });
		TRY(map_ring(sampler, vec_add(&sampler->streams, stream), fd, size));
	}
	if (ring_fd < 0)
		return perf_explain(what, target, ESRCH);
	if (what != &event_off_cpu || role == RING_MAPPINGS)
		return NULL;
	return switches_write_to(sampler->switches,
				 role == RING_SAMPLES ? SWITCHES_SAMPLES
				 : has_samples	      ? SWITCHES_RESERVE
						      : SWITCHES_RETURNS,
				 cpu, ring_fd);
}

static struct error *open_cpu(struct sampler *sampler, const struct sampler_config *config, int cpu)
{
	for (size_t event = 0; event < config->event_count; event++) {
		TRY(open_stream(sampler, config, cpu, RING_SAMPLES, event));
		if (sampler->budget.copy)
			TRY(open_stream(sampler, config, cpu, RING_RESERVE, event));
	}
	if (sampler->switches) {
		TRY(open_stream(sampler, config, cpu, RING_SWITCHES, sampler->off_cpu));
		TRY(switches_watch(sampler->switches,
				   (struct perf_target){ -1, config->cgroup, cpu }));
	}
	return open_stream(sampler, config, cpu, RING_MAPPINGS, 0);
}

static struct error *watch_switches(struct sampler *sampler, const struct sampler_config *config,
				    const struct cpu_list *cpus)
{
	while (sampler->off_cpu < config->event_count &&
	       config->events[sampler->off_cpu] != &event_off_cpu)
		sampler->off_cpu++;
	if (sampler->off_cpu == config->event_count)
		return NULL;
	if (config->thread_count || config->user_only)
		return error_remedy(error_failed("off-cpu needs the right to sample whole CPUs"),
				    "run as root, or grant CAP_BPF and CAP_PERFMON");
	return switches_open(cpus->at[cpus->len - 1], &sampler->switches);
}

static struct error *open_streams(struct sampler *sampler, const struct sampler_config *config,
				  const struct cpu_list *cpus)
{
	sampler->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (sampler->epoll < 0)
		return error_os(errno, "cannot watch the sample rings");
	sampler->follows_threads = config->thread_count > 0;
	sampler->start_at_exec = config->start_at_exec;
	memcpy(sampler->events, config->events, sizeof(sampler->events));
	sampler->rate = config->rate;
	sampler->divisor = 1;
	TRY(watch_switches(sampler, config, cpus));
	vec_each(cpu, cpus) {
		vec_add(&sampler->cpus, *cpu);
		TRY(open_cpu(sampler, config, *cpu));
	}
	return NULL;
}

struct error *sampler_open(const struct sampler_config *config, struct texts *notes,
			   struct sampler **out)
{
	scoped(cpus_release) struct cpu_list cpus = { 0 };

	for (size_t i = 0; i < config->event_count; i++)
		TRY(event_check_rate(config->events[i], config->rate));
	TRY(cpus_online(&cpus));
	size_t allowed = LARGEST_RING;

	while (config->stack_copy && allowed > 128 * KB &&
	       allowed * cpus.len * config->event_count > config->ring_memory)
		allowed /= 2;
	for (size_t largest = allowed;; largest /= 2) {
		struct sampler *sampler = ecalloc(1, sizeof(*sampler));

		sampler->budget = ring_budget_for(config, largest);
		struct error *err = open_streams(sampler, config, &cpus);

		if (!err) {
			ring_budget_explain(config, sampler->budget, largest < allowed, notes);
			*out = sampler;
			return NULL;
		}
		sampler_close(sampler);
		if (err->kind != ERROR_BUSY || largest == SMALLEST_RING)
			return err;
		error_free(err);
	}
}

static void tell(struct sampler *sampler, enum ring_role role, unsigned long request)
{
	vec_each(descriptor, &sampler->descriptors) {
		if (descriptor->role == role)
			ioctl(descriptor->fd, request, 0);
	}
}

void sampler_start(struct sampler *sampler)
{
	sampler->is_running = true;
	if (!sampler->start_at_exec)
		tell(sampler, sampler->is_shedding ? RING_RESERVE : RING_SAMPLES,
		     PERF_EVENT_IOC_ENABLE);
}

void sampler_stop(struct sampler *sampler)
{
	sampler->is_running = false;
	tell(sampler, sampler->is_shedding ? RING_RESERVE : RING_SAMPLES, PERF_EVENT_IOC_DISABLE);
}

static void shed(struct sampler *sampler, bool is_wanted)
{
	if (!sampler->budget.copy || is_wanted == sampler->is_shedding)
		return;
	sampler->is_shedding = is_wanted;
	if (!sampler->is_running)
		return;
	tell(sampler, is_wanted ? RING_SAMPLES : RING_RESERVE, PERF_EVENT_IOC_DISABLE);
	tell(sampler, is_wanted ? RING_RESERVE : RING_SAMPLES, PERF_EVENT_IOC_ENABLE);
}

void sampler_restrain(struct sampler *sampler, bool no_stacks, unsigned divisor)
{
	struct rate rate = sampler->rate;

	sampler->is_restrained = no_stacks;
	shed(sampler, no_stacks);
	if (divisor == sampler->divisor)
		return;
	sampler->divisor = divisor;
	vec_each(descriptor, &sampler->descriptors) {
		const struct stream *stream = &sampler->streams.at[descriptor->stream];
		uint64_t value =
			rate.frequency ? MAX(rate.frequency / divisor, 1) : rate.period * divisor;

		/* The kernel has turned a timer's frequency into a period. */
		if (rate.frequency && sampler->events[stream->event] == &event_cpu_clock)
			value = SECOND / value;
		if (stream->has_samples && stream->event != sampler->off_cpu)
			ioctl(descriptor->fd, PERF_EVENT_IOC_PERIOD, &value);
	}
}

bool sampler_is_shedding(const struct sampler *sampler)
{
	return sampler->is_shedding;
}

/* Trouble that comes back soon is answered for longer. */
static void adapt(struct sampler *sampler, int64_t now)
{
	uint64_t switches = 0; /* of a CPU, whose streams are neighbours */
	uint64_t budget =
		MAX(event_expected_hz(&event_off_cpu, sampler->rate) / sampler->divisor, 1);
	bool is_crowded = false;

	vec_each(stream, &sampler->streams) {
		is_crowded |= stream->copy && stream->is_crowded;
		if (stream->event != sampler->off_cpu)
			continue;
		switches += stream->samples;
		if (stream->sample_type & PERF_SAMPLE_RAW && !stream->has_samples) {
			switches_pace(sampler->switches, stream->cpu, switches, budget, now);
			switches = 0;
		}
	}
	if (is_crowded && !sampler->is_shedding) {
		sampler->shed_for = now - sampler->shed_until < 4 * sampler->shed_for
					    ? MIN(2 * sampler->shed_for, LONGEST_SHEDDING)
					    : SHORTEST_SHEDDING;
		sampler->shed_until = now + sampler->shed_for;
	}
	shed(sampler, sampler->is_restrained || now < sampler->shed_until);
}

int sampler_fd(const struct sampler *sampler)
{
	return sampler->epoll;
}

size_t sampler_cpu_count(const struct sampler *sampler)
{
	return sampler->cpus.len;
}

void sampler_drain(struct sampler *sampler, int64_t horizon, const struct record_sink *sink)
{
	rings_clear_readiness(sampler->epoll);
	merge_drain(&sampler->merge, sampler->streams.at, sampler->streams.len, horizon, sink);
	adapt(sampler, clock_monotonic());
}

void sampler_skip_mappings(struct sampler *sampler, int64_t time)
{
	sampler->merge.known_from = time;
}

/* Gives the losses that it has counted, where the kernel does that. */
static uint64_t read_descriptor(struct descriptor *descriptor)
{
	struct {
		uint64_t value, time_enabled, lost;
	} reading = { .time_enabled = descriptor->time_enabled };
	bool answers = read(descriptor->fd, &reading, sizeof(reading)) > 0;

	descriptor->stands_still = answers && reading.time_enabled == descriptor->time_enabled;
	descriptor->time_enabled = reading.time_enabled;
	return reading.lost;
}

/* The event for mapping records is always enabled, so its time stands still only if it is dead. */
static bool has_dead_cpu(struct sampler *sampler, bool look)
{
	vec_each(descriptor, &sampler->descriptors) {
		if (descriptor->role != RING_MAPPINGS || !(look || descriptor->stands_still))
			continue;
		read_descriptor(descriptor);
		read_descriptor(descriptor);
		if (descriptor->stands_still)
			return true;
	}
	return false;
}

bool sampler_is_stale(struct sampler *sampler, bool look)
{
	scoped(cpus_release) struct cpu_list online = { 0 };

	/* A thread's events outlive the absence of a CPU, and new ones would miss its children. */
	if (sampler->follows_threads || failed(cpus_online(&online)))
		return false;
	return online.len != sampler->cpus.len ||
	       memcmp(online.at, sampler->cpus.at, online.len * sizeof(*online.at)) != 0 ||
	       has_dead_cpu(sampler, look);
}

struct sampler_losses sampler_take_losses(struct sampler *sampler)
{
	struct sampler_losses out = { 0 };

	vec_each(losses, &sampler->losses)
		losses->counted = 0;
	vec_each(descriptor, &sampler->descriptors)
		sampler->losses.at[descriptor->stream].counted += read_descriptor(descriptor);
	for (size_t i = 0; i < sampler->streams.len; i++) {
		struct stream *stream = &sampler->streams.at[i];
		struct stream_losses *losses = &sampler->losses.at[i];
		uint64_t lost = MAX(stream->lost, losses->lost);
		uint64_t unexplained =
			losses->counted - MIN(losses->counted, lost + losses->skipped);
		bool was_full = stream->was_full ||
				ring_is_full(&stream->ring, LARGEST_RECORD + stream->copy);

		/* At high rates, some kernels also count timer samples that they gave up
		 * themselves. */
		*(was_full ? &lost : &losses->skipped) += unexplained;
		if (stream->has_samples) {
			out.samples[stream->event] += lost - losses->lost;
			out.skipped[stream->event] += was_full ? 0 : unexplained;
			out.throttled[stream->event] += stream->throttled;
		} else {
			out.mapping_records += lost - losses->lost;
		}
		losses->lost = lost;
		stream->throttled = 0;
		stream->was_full = false;
	}
	return out;
}

void sampler_close(struct sampler *sampler)
{
	if (!sampler)
		return;
	vec_each(stream, &sampler->streams)
		ring_release(&stream->ring);
	vec_each(descriptor, &sampler->descriptors)
		close(descriptor->fd);
	switches_close(sampler->switches);
	fd_close(&sampler->epoll);
	merge_release(&sampler->merge);
	cpus_release(&sampler->cpus);
	vec_release(&sampler->streams);
	vec_release(&sampler->losses);
	vec_release(&sampler->descriptors);
	free(sampler);
}
