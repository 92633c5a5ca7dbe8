/* Reads a sampler's descriptors, to learn of lost samples, of the time on a hardware counter, and
 * of events that died when their CPU went offline. */
#include <poll.h>

#include "events/sampler/internal.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"

#define LONGEST_TICK 11 /* milliseconds */

struct reading {
	uint64_t value, time_enabled, time_running;
	uint64_t lost; /* 0 on kernels that do not count losses */
};

static struct reading read_descriptor(struct descriptor *descriptor)
{
	struct reading reading = { 0, descriptor->time_enabled, descriptor->time_running, 0 };
	bool answers = read(descriptor->fd, &reading, sizeof(reading)) > 0;

	descriptor->stands_still = answers && reading.time_enabled == descriptor->time_enabled;
	descriptor->time_enabled = reading.time_enabled;
	descriptor->time_running = reading.time_running;
	return reading;
}

/* The event for mapping records is always enabled, so its time stands still only if it is dead. */
static bool has_dead_cpu(struct sampler *sampler, bool look)
{
	vec_each(descriptor, &sampler->descriptors) {
		if (descriptor->role != RING_MAPPINGS || !(look || descriptor->stands_still))
			continue;
		read_descriptor(descriptor);
		read_descriptor(descriptor);
		if (!descriptor->stands_still)
			continue;
		/* Without a stable TSC, the kernel's clock may also stand still until its next
		 * tick. */
		poll(NULL, 0, LONGEST_TICK);
		read_descriptor(descriptor);
		if (descriptor->stands_still)
			return true;
	}
	return false;
}

bool sampler_is_stale(struct sampler *sampler, bool look)
{
	scoped(cpus_release) struct cpu_list online = { 0 };

	/* A thread's events survive a CPU going offline, and reopened events would miss the
	 * thread's children. */
	if (sampler->config.by_thread || failed(cpus_online(&online)))
		return false;
	return online.len != sampler->cpus.len ||
	       memcmp(online.at, sampler->cpus.at, online.len * sizeof(*online.at)) != 0 ||
	       has_dead_cpu(sampler, look);
}

static void take_times(struct sampler *sampler, struct sampler_losses *out)
{
	bool is_on_cpu[MAX_EVENTS] = { 0 };
	uint32_t cpu = UINT32_MAX;

	vec_each(descriptor, &sampler->descriptors) {
		const struct stream *stream = &sampler->streams.at[descriptor->stream];

		if (stream->cpu != cpu)
			memset(is_on_cpu, 0, sizeof(is_on_cpu));
		cpu = stream->cpu;
		if (stream->has_samples) {
			is_on_cpu[stream->event] = true;
			out->running[stream->event] += descriptor->time_running;
			out->enabled[stream->event] +=
				sampler->config.by_thread ? 0 : descriptor->time_enabled;
		}
		/* A thread's event counts as enabled even while the thread is on other CPUs. So use
		 * the running time of the event for mapping records, which is each CPU's last
		 * descriptor and runs only while the thread is on that CPU. */
		for (size_t i = 0;
		     sampler->config.by_thread && !stream->has_samples && i < MAX_EVENTS; i++)
			out->enabled[i] += is_on_cpu[i] ? descriptor->time_running : 0;
	}
	for (size_t i = 0; i < MAX_EVENTS; i++) {
		out->enabled[i] -= MIN(out->enabled[i], sampler->enabled[i]);
		out->running[i] -= MIN(out->running[i], sampler->running[i]);
		sampler->enabled[i] += out->enabled[i];
		sampler->running[i] += out->running[i];
	}
}

/* A timer that fires late takes one sample, however many periods have passed. That happens when the
 * hypervisor has taken the CPU, or interrupts were off. Returns the number of periods without a
 * sample since the last call, not counting the `missing` samples that are already known. */
static uint64_t take_late(struct sampler *sampler, size_t index, uint64_t missing)
{
	const struct stream *stream = &sampler->streams.at[index];
	struct stream_losses *losses = &sampler->losses.at[index];

	if (!stream->is_gapless)
		return 0;
	uint64_t period =
		event_timer_period(&sampler->config.events[stream->event], sampler->divisor);
	/* Samples taken since the last drain may still be in the ring. */
	uint64_t unread = (uint64_t)(clock_monotonic() - sampler->drained_until);

	losses->explained += missing * period;
	uint64_t known = stream->weight + losses->explained + unread;
	uint64_t late = (losses->time - MIN(losses->time, known)) / period;

	losses->explained += late * period;
	return late;
}

/* Returns the periods since the last call in which the timer did not run its BPF program: because
 * it fired late, or because it interrupted other use of BPF. */
static uint64_t take_missed(struct sampler *sampler, size_t index, uint64_t time)
{
	const struct stream *stream = &sampler->streams.at[index];
	struct stream_losses *losses = &sampler->losses.at[index];

	losses->due += (double)(time - MIN(time, losses->time)) / (double)stream->period;
	/* One more may be due at this very moment. */
	uint64_t known =
		timer_program_cpu(sampler->timer_program, stream->cpu)->runs + losses->missed + 1;
	uint64_t missed = MAX((uint64_t)losses->due, known) - known;

	losses->missed += missed;
	return missed;
}

struct sampler_losses sampler_take_losses(struct sampler *sampler)
{
	struct sampler_losses out = { 0 };

	vec_each(losses, &sampler->losses)
		losses->counted = 0;
	vec_each(descriptor, &sampler->descriptors) {
		if (descriptor->role == RING_TRIMMED) /* what it loses is spilled */
			continue;
		struct reading reading = read_descriptor(descriptor);

		if (descriptor->role == RING_TIMER)
			out.skipped[0] += take_missed(sampler, descriptor->stream, reading.value);
		sampler->losses.at[descriptor->stream].counted += reading.lost;
		if (descriptor->role != RING_SPILLED)
			sampler->losses.at[descriptor->stream].time = reading.value;
	}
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
		if (stream->lends || stream->spills)
			continue;
		if (stream->has_samples) {
			uint64_t skipped = was_full ? 0 : unexplained;

			out.samples[stream->event] += lost - losses->lost;
			out.skipped[stream->event] +=
				skipped + take_late(sampler, i, lost - losses->lost + skipped);
			out.throttled[stream->event] += stream->throttled;
		} else {
			out.mapping_records += lost - losses->lost;
		}
		losses->lost = lost;
		stream->throttled = 0;
		stream->was_full = false;
	}
	take_times(sampler, &out);
	return out;
}
