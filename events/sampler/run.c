/* Running a sampler: starting, shedding and draining. */
#include <sys/ioctl.h>

#include "events/sampler/internal.h"
#include "libbase/clock.h"

/* One stall of the daemon fills the rings once, and needs hardly any shedding. */
#define FIRST_SHEDDING (100 * MILLISECOND)
#define SECOND_SHEDDING SECOND
#define LONGEST_WAIT (100 * MILLISECOND)
#define LONGEST_SHEDDING (32 * SECOND)

static void tell(struct sampler *sampler, enum ring_role role, unsigned long request)
{
	vec_each(descriptor, &sampler->descriptors) {
		if (descriptor->role == role)
			ioctl(descriptor->fd, request, 0);
	}
}

static void tell_all(struct sampler *sampler, unsigned long request)
{
	tell(sampler, sampler->is_shedding ? RING_RESERVE : RING_SAMPLES, request);
	vec_each(descriptor, &sampler->descriptors) {
		if (descriptor->role == RING_COPIES || descriptor->role == RING_TIMER ||
		    (descriptor->role == RING_ALL &&
		     !sampler->streams.at[descriptor->stream].borrows))
			ioctl(descriptor->fd, request, 0);
	}
}

/* Each reading starts with cold caches, so the ring may fill as far as is safe. What is left must
 * take the largest recent sample, and the usual flow for as long as the reader may have to wait. */
static uint64_t room_to_leave(const struct stream *stream, uint64_t largest, int64_t elapsed)
{
	uint64_t size = stream->ring.size;
	uint64_t unread = ring_unread(&stream->ring);
	double flow = (double)unread / (double)MAX(elapsed, 1);

	if (!unread) /* nothing is known of what will come */
		return size / 2;
	return MIN(MAX(2 * largest + (uint64_t)MIN(flow * LONGEST_WAIT, (double)size), size / 8),
		   size / 2);
}

/* Asks the timer's program to wake us when it has nearly filled a ring. */
static void await_program(struct sampler *sampler, int64_t now)
{
	if (sampler->timer_program)
		timer_program_clear(sampler->timer_program);
	vec_each(stream, &sampler->streams) {
		if (!stream->spills)
			continue;
		volatile struct timer_cpu *cpu =
			timer_program_cpu(sampler->timer_program, stream->cpu);
		uint64_t full = cpu->written + stream->ring.size;

		cpu->wake_at =
			full - room_to_leave(stream, cpu->largest, now - sampler->drained_until);
		cpu->pieces_until = full - stream->copy;
		cpu->largest = 0;
	}
}

void sampler_start(struct sampler *sampler)
{
	await_program(sampler, clock_monotonic());
	sampler->is_running = true;
	if (!sampler->config.start_at_exec)
		tell_all(sampler, PERF_EVENT_IOC_ENABLE);
}

void sampler_stop(struct sampler *sampler)
{
	sampler->is_running = false;
	tell_all(sampler, PERF_EVENT_IOC_DISABLE);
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

/* A timer's samples go on stating the period with which it was opened. */
static void change_period(struct stream *stream, uint64_t period)
{
	if (stream->period == period)
		return;
	stream->former_period = stream->period;
	stream->period = period;
	stream->period_changed = clock_monotonic();
}

static void slow_down(const struct descriptor *descriptor, struct stream *stream,
		      const struct event *event, unsigned divisor)
{
	struct rate rate = event_slowed(event, divisor);
	bool is_timer = event->kind == EVENT_TIMER;
	uint64_t value =
		is_timer ? event_timer_period(event, divisor) : rate.frequency + rate.period;

	if (!event_can_slow(event) || descriptor->role == RING_TRIMMED ||
	    descriptor->role == RING_SPILLED ||
	    ioctl(descriptor->fd, PERF_EVENT_IOC_PERIOD, &value) != 0)
		return;
	if (is_timer)
		change_period(stream, value);
	if (descriptor->role == RING_TIMER)
		change_period(stream - 1, value);
}

void sampler_throttle(struct sampler *sampler, bool no_stacks, unsigned divisor)
{
	vec_each(descriptor, &sampler->descriptors) {
		struct stream *stream = &sampler->streams.at[descriptor->stream];

		if ((stream->lends || stream->spills) && no_stacks != sampler->is_throttled)
			ioctl(descriptor->fd, PERF_EVENT_IOC_PAUSE_OUTPUT,
			      (unsigned long)no_stacks);
		if (stream->has_samples && divisor != sampler->divisor)
			slow_down(descriptor, stream, &sampler->config.events[stream->event],
				  divisor);
	}
	sampler->divisor = divisor;
	sampler->is_throttled = no_stacks;
	shed(sampler, no_stacks);
}

bool sampler_is_shedding(const struct sampler *sampler)
{
	return sampler->is_shedding || sampler->is_spilling;
}

/* Paces off-cpu sampling, and sheds stacks when their rings are nearly full. If they fill again
 * soon afterwards, stacks are shed for longer. */
static void adapt(struct sampler *sampler, int64_t now)
{
	uint64_t switches = 0; /* samples of one CPU, whose streams are adjacent */
	bool is_crowded = false;

	sampler->is_flowing = sampler->is_spilling = false;
	vec_each(stream, &sampler->streams) {
		sampler->is_flowing |=
			stream->copy && stream->ring.tail - stream->drained > stream->ring.size / 8;
		sampler->is_spilling |= stream->spills && stream[1].ring.tail != stream[1].drained;
		stream->drained = stream->ring.tail;
		is_crowded |=
			stream->copy && stream->is_crowded && !stream->lends && !stream->spills;
		if (stream->event != sampler->off_cpu)
			continue;
		switches += stream->samples;
		if (stream->has_returns) {
			uint64_t budget =
				event_expected_hz(&sampler->config.events[stream->event]) /
				sampler->divisor;

			offcpu_filter_pace(sampler->offcpu_filter, stream->cpu, switches,
					   MAX(budget, 1), now);
			switches = 0;
		}
	}
	if (is_crowded && !sampler->is_shedding) {
		bool recurs =
			sampler->shed_for &&
			now - sampler->shed_until < 4 * MAX(sampler->shed_for, SECOND_SHEDDING);

		sampler->shed_for =
			recurs ? MIN(MAX(2 * sampler->shed_for, SECOND_SHEDDING), LONGEST_SHEDDING)
			       : FIRST_SHEDDING;
		sampler->shed_until = now + sampler->shed_for;
	}
	shed(sampler, sampler->is_throttled || now < sampler->shed_until);
}

int sampler_fd(const struct sampler *sampler, int64_t pause)
{
	return pause <= sampler->steady_for ? sampler->bursty : sampler->epoll;
}

int64_t sampler_steady_pause(const struct sampler *sampler)
{
	return sampler->is_flowing ? sampler->steady_for : 0;
}

int64_t sampler_shedding_ends(const struct sampler *sampler)
{
	return sampler->is_shedding && !sampler->is_throttled ? sampler->shed_until : 0;
}

size_t sampler_cpu_count(const struct sampler *sampler)
{
	return sampler->cpus.len;
}

/* The SPE unit hands over its records only when it stops, and stays stopped once it has run out of
 * room. */
static void flush_spe(struct sampler *sampler, unsigned long request)
{
	vec_each(descriptor, &sampler->descriptors) {
		struct spe_area *area = &sampler->streams.at[descriptor->stream].spe;

		if (!area->data)
			continue;
		spe_area_set_clock(area);
		if (sampler->is_running)
			ioctl(descriptor->fd, request, 0);
	}
}

void sampler_drain(struct sampler *sampler, int64_t horizon, const struct record_sink *sink)
{
	rings_clear_readiness(sampler->epoll);
	if (sampler->config.thread_count) /* the ring of a thread that has ended stays ready */
		rings_clear_readiness(sampler->bursty);
	await_program(sampler, horizon);
	if (sampler->config.walker) /* each definition was sent before the samples that need it */
		walker_take_definitions(sampler->config.walker);
	flush_spe(sampler, PERF_EVENT_IOC_DISABLE);
	flush_spe(sampler, PERF_EVENT_IOC_ENABLE);
	merge_drain(&sampler->merge, sampler->streams.at, sampler->streams.len, horizon, sink);
	sampler->drained_until = horizon;
	adapt(sampler, clock_monotonic());
}

bool sampler_sees_new_files(const struct sampler *sampler)
{
	return sampler->timer_program && sampler->config.event_count == 1;
}

void sampler_wake_for_new_files(struct sampler *sampler, bool wakes)
{
	if (!sampler->timer_program || wakes == sampler->wakes_for_files)
		return;
	sampler->wakes_for_files = wakes;
	vec_each(cpu, &sampler->cpus)
		timer_program_cpu(sampler->timer_program, (uint32_t)*cpu)->wakes_for_files = wakes;
}

int64_t sampler_new_file_at(const struct sampler *sampler)
{
	int64_t latest = 0;

	for (size_t i = 0; sampler->timer_program && i < sampler->cpus.len; i++) {
		int64_t at = (int64_t)timer_program_cpu(sampler->timer_program,
							(uint32_t)sampler->cpus.at[i])
				     ->new_file_at;

		latest = MAX(latest, at);
	}
	return latest;
}

enum mapping_news sampler_look_ahead(struct sampler *sampler)
{
	return merge_look_ahead(&sampler->merge, sampler->streams.at, sampler->streams.len);
}

void sampler_forget_files(struct sampler *sampler)
{
	intmap_release(&sampler->merge.familiar);
}

void sampler_skip_mappings(struct sampler *sampler, int64_t time)
{
	sampler->merge.known_from = time;
}
