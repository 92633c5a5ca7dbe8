#include "events/sampler.h"

#include <sys/epoll.h>
#include <sys/ioctl.h>

#include "events/open.h"
#include "libbase/clock.h"
#include "libbase/cpus.h"
#include "libbase/file.h"
#include "libbase/text.h"

#define KB ((size_t)1024)
#define MAPPING_RING (256 * KB)
#define LARGEST_RING (4096 * KB)
#define SMALLEST_RING (16 * KB)

struct descriptor {
	int fd;
	size_t stream;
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
};

static struct perf_event_attr common_attr(const struct sampler_config *config)
{
	return (struct perf_event_attr){
		.sample_type = PERF_SAMPLE_TID | PERF_SAMPLE_TIME,
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_LOST,
		.sample_id_all = 1,
		.use_clockid = 1,
		.clockid = CLOCK_MONOTONIC,
		.watermark = 1,
		.inherit = config->thread_count > 0,
		.exclude_kernel = config->user_only,
		.exclude_hv = config->user_only,
	};
}

static struct perf_event_attr mapping_attr(const struct sampler_config *config)
{
	struct perf_event_attr attr = common_attr(config);

	attr.type = PERF_TYPE_SOFTWARE;
	attr.config = PERF_COUNT_SW_DUMMY;
	attr.mmap = attr.mmap2 = attr.comm = attr.comm_exec = attr.task = attr.cgroup = 1;
	attr.ksymbol = !config->user_only;
	return attr;
}

static struct perf_event_attr sample_attr(const struct sampler_config *config,
					  const struct event *event)
{
	struct perf_event_attr attr = common_attr(config);

	attr.type = event->type;
	attr.config = event->config;
	attr.freq = config->rate.frequency != 0;
	attr.sample_period = attr.freq ? config->rate.frequency : config->rate.period;
	attr.sample_type |= PERF_SAMPLE_IP | PERF_SAMPLE_PERIOD | PERF_SAMPLE_CGROUP;
	if (config->call_chains)
		attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
	attr.exclude_callchain_kernel = config->user_only;
	attr.disabled = 1;
	attr.enable_on_exec = config->start_at_exec;
	attr.exclude_idle = !event_is_hardware(event); /* most counters refuse the bit */
	return attr;
}

/* Room for two seconds, or more, of typical samples. */
static size_t sample_ring_size(const struct sampler_config *config, const struct event *event)
{
	uint64_t wanted =
		2 * event_expected_hz(event, config->rate) * (config->call_chains ? 256 : 48);
	size_t size = 128 * KB;

	while (size < wanted && size < LARGEST_RING)
		size *= 2;
	return size;
}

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
				 int cpu, size_t event, size_t largest)
{
	bool has_samples = event < config->event_count;
	const struct event *what = config->events[has_samples ? event : 0];
	struct perf_event_attr attr =
		has_samples ? sample_attr(config, what) : mapping_attr(config);
	size_t size = MIN(has_samples ? sample_ring_size(config, what) : MAPPING_RING, largest);
	struct stream stream = { .cpu = (uint32_t)cpu,
				 .event = (uint32_t)event,
				 .has_samples = has_samples };
	/* Mapping records come from every cgroup: a process may set itself up outside the watched
	 * one. */
	struct perf_target target = { -1, has_samples ? config->cgroup : -1, cpu };
	int ring_fd = -1;

	attr.wakeup_watermark = (uint32_t)(size / 2);
	for (size_t i = 0; i < MAX(config->thread_count, 1); i++) {
		if (config->thread_count)
			target.tid = (int)config->threads[i];
		int fd = perf_open(&attr, target);

		if (fd < 0 && errno == ESRCH)
			continue; /* the thread has just ended */
		if (fd < 0)
			return perf_explain(what, target, errno);
		vec_add(&sampler->descriptors,
			{ .fd = fd, .stream = sampler->streams.len - (ring_fd >= 0) });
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
	return ring_fd >= 0 ? NULL : perf_explain(what, target, ESRCH);
}

static struct error *open_streams(struct sampler *sampler, const struct sampler_config *config,
				  const struct cpu_list *cpus, size_t largest)
{
	sampler->epoll = epoll_create1(EPOLL_CLOEXEC);
	if (sampler->epoll < 0)
		return error_os(errno, "cannot watch the sample rings");
	sampler->follows_threads = config->thread_count > 0;
	sampler->start_at_exec = config->start_at_exec;
	vec_each(cpu, cpus) {
		vec_add(&sampler->cpus, *cpu);
		for (size_t event = 0; event <= config->event_count; event++)
			TRY(open_stream(sampler, config, *cpu, event, largest));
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
	for (size_t largest = LARGEST_RING;; largest /= 2) {
		struct sampler *sampler = ecalloc(1, sizeof(*sampler));
		struct error *err = open_streams(sampler, config, &cpus, largest);

		if (!err) {
			if (largest < sample_ring_size(config, config->events[0]) / 8)
				texts_add(
					notes,
					"the limit on locked memory leaves rings of only %s, so samples may be lost; raise the sysctl kernel.perf_event_mlock_kb",
					show_bytes(largest).text);
			*out = sampler;
			return NULL;
		}
		sampler_close(sampler);
		if (err->kind != ERROR_BUSY || largest == SMALLEST_RING)
			return err;
		error_free(err);
	}
}

static void switch_samples(struct sampler *sampler, unsigned long request)
{
	vec_each(descriptor, &sampler->descriptors) {
		if (sampler->streams.at[descriptor->stream].has_samples)
			ioctl(descriptor->fd, request, 0);
	}
}

void sampler_start(struct sampler *sampler)
{
	if (!sampler->start_at_exec)
		switch_samples(sampler, PERF_EVENT_IOC_ENABLE);
}

void sampler_stop(struct sampler *sampler)
{
	switch_samples(sampler, PERF_EVENT_IOC_DISABLE);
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
		if (sampler->streams.at[descriptor->stream].has_samples ||
		    !(look || descriptor->stands_still))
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
		bool was_full = stream->was_full || ring_is_full(&stream->ring, LARGEST_RECORD);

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
	fd_close(&sampler->epoll);
	merge_release(&sampler->merge);
	cpus_release(&sampler->cpus);
	vec_release(&sampler->streams);
	vec_release(&sampler->losses);
	vec_release(&sampler->descriptors);
	free(sampler);
}
