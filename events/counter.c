#include "events/counter.h"

#include <sys/ioctl.h>

#include "events/open_errors.h"
#include "events/pmu.h"
#include "libbase/os/file.h"

struct raw_count {
	uint64_t value, enabled, running;
};

struct counter {
	int fd;
	size_t slot; /* its index in the output of counters_read() */
	struct raw_count last;
};

struct counters {
	const struct counter_config *config;
	VEC(struct counter) all;
};

static struct error *open_one(struct counters *counters, size_t slot,
			      const struct encoding *encoding)
{
	const struct counter_config *config = counters->config;
	const struct event *event = &config->events[slot % config->event_count];
	struct counted counted = config->targets[slot / config->event_count];
	struct perf_target target = { counted.tid, counted.tid < 0 ? config->cgroup : -1,
				      counted.cpu };
	struct perf_event_attr attr = {
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.inherit = counted.tid >= 0,
		.enable_on_exec = counted.tid >= 0 && config->start_at_exec,
	};

	perf_describe(event, encoding, config->user_only, &attr);
	attr.precise_ip = 0;
	int fd = perf_open(&attr, target);

	if (fd < 0)
		return errno == ESRCH ? NULL : perf_explain(event, USE_COUNT, target, errno);
	vec_add(&counters->all, { .fd = fd, .slot = slot });
	return NULL;
}

static struct error *open_slot(struct counters *counters, size_t slot)
{
	const struct counter_config *config = counters->config;
	const struct event *event = &config->events[slot % config->event_count];
	struct counted counted = config->targets[slot / config->event_count];

	if (counted.cpu >= 0) {
		const struct encoding *encoding = encoding_for_cpu(PMU_ROOT, event, counted.cpu);

		return encoding ? open_one(counters, slot, encoding) : NULL;
	}
	/* A thread may visit every type of core. */
	for (size_t i = 0; i < event->encoding_count; i++)
		TRY(open_one(counters, slot, &event->encodings[i]));
	return NULL;
}

struct error *counters_open(const struct counter_config *config, struct counters **out)
{
	*out = ecalloc(1, sizeof(**out));
	(*out)->config = config;
	for (size_t i = 0; i < config->event_count; i++) {
		if (config->events[i].kind == EVENT_OFF_CPU)
			return error_remedy(error_usage("off-cpu can only be sampled"),
					    "use 'everprof record', or count context-switches");
		TRY(perf_check_visible(&config->events[i], config->user_only));
	}
	for (size_t slot = 0; slot < config->target_count * config->event_count; slot++)
		TRY(open_slot(*out, slot));
	return NULL;
}

void counters_start(struct counters *counters)
{
	const struct counter_config *config = counters->config;

	vec_each(counter, &counters->all) {
		if (!config->start_at_exec || config->targets->tid < 0)
			ioctl(counter->fd, PERF_EVENT_IOC_ENABLE, 0);
	}
}

void counters_read(struct counters *counters, struct counter_value *out)
{
	const struct counter_config *config = counters->config;
	size_t slots = config->target_count * config->event_count;

	memset(out, 0, slots * sizeof(*out));
	vec_each(counter, &counters->all) {
		struct counter_value *sum = &out[counter->slot];
		struct raw_count now;

		if (read(counter->fd, &now, sizeof(now)) != sizeof(now)) {
			sum->enabled = MAX(sum->enabled, 1); /* pinned, but got no counter */
			continue;
		}
		sum->value += now.value - counter->last.value;
		sum->running += now.running - MIN(counter->last.running, now.running);
		/* The event for each type of core is enabled all the time, but runs only on cores
		 * of that type. So the enabled times are not added up. */
		sum->enabled =
			MAX(sum->enabled, now.enabled - MIN(counter->last.enabled, now.enabled));
		counter->last = now;
	}
	for (size_t slot = 0; slot < slots; slot++) {
		const struct event *event = &config->events[slot % config->event_count];
		struct counter_value *sum = &out[slot];
		bool is_thread = config->targets[slot / config->event_count].tid >= 0;

		/* Do not scale up for time that was spent on cores that lack the event. */
		if (sum->running > sum->enabled || event->kind > EVENT_DEVICE ||
		    (is_thread && event->misses_cores))
			sum->enabled = sum->running;
		sum->estimate = (double)sum->value;
		if (sum->running)
			sum->estimate *= (double)sum->enabled / (double)sum->running;
	}
}

void counters_close(struct counters *counters)
{
	if (!counters)
		return;
	vec_each(counter, &counters->all)
		close(counter->fd);
	vec_release(&counters->all);
	free(counters);
}
