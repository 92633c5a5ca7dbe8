#include "daemon/config/options.h"

#include <ctype.h>

#include "events/spec/parse.h"
#include "libbase/text/text.h"

#define SHORTEST_SLICE (100 * MILLISECOND)

struct error *settings_add_events(void *target, const char *value)
{
	struct settings *settings = target;
	scoped(event_list_release) struct event_list all = { 0 };

	for (size_t i = 0; i < settings->event_count; i++)
		vec_add(&all, settings->events[i]);
	TRY(events_parse_here(value, &all));
	if (all.len > MAX_EVENTS)
		return error_remedy(error_usage("at most %d events can be sampled at once, not %zu",
						MAX_EVENTS, all.len),
				    "'everprof stat' counts any number");
	for (; settings->event_count < all.len; settings->event_count++)
		settings->events[settings->event_count] = all.at[settings->event_count];
	return NULL;
}

static struct error *one_rate(const struct rate *rate)
{
	if (rate->frequency && rate->period)
		return error_remedy(error_usage("--frequency and --period both set the rate"),
				    "give only one of them");
	return NULL;
}

static struct error *set_frequency(void *field, const char *value)
{
	struct rate *rate = field;
	char *unit;
	double hz = strtod(value, &unit);

	unit += strspn(unit, " ");
	if (*unit == 'k' || *unit == 'K') {
		hz *= 1000;
		unit++;
	}
	if ((*unit && strcasecmp(unit, "Hz") != 0) || !(hz >= 1 && hz <= 1e9) ||
	    hz - (double)(uint64_t)(hz + 1e-6) > 1e-6)
		return error_remedy(error_usage("'%s' is not a frequency", value),
				    "give a whole number of samples a second, such as 99 or 10k");
	rate->frequency = (uint64_t)(hz + 1e-6);
	return one_rate(rate);
}

static struct error *set_period(void *field, const char *value)
{
	struct rate *rate = field;

	TRY(parse_integer(value, 1, INT64_MAX, &rate->period));
	return one_rate(rate);
}

const char *const stacks_names[] = {
	[STACKS_UNWIND] = "unwind", [STACKS_FP] = "fp", [STACKS_NONE] = "none"
};

static struct error *set_stacks(void *field, const char *value)
{
	size_t found;

	TRY(text_choose("kind of stacks", value, stacks_names, ARRAY_LEN(stacks_names), &found));
	*(enum stacks *)field = (enum stacks)found;
	return NULL;
}

static struct error *set_waiting(void *field, const char *value)
{
	static const char *const answers[] = { "on", "off", "yes", "no", "true", "false" };
	size_t found;

	TRY(text_choose("answer", value, answers, ARRAY_LEN(answers), &found));
	*(enum waiting_choice *)field = found % 2 ? WAITING_OFF : WAITING_ON;
	return NULL;
}

static struct error *set_stack_size(void *field, const char *value)
{
	uint64_t *size = field;

	TRY(parse_size(value, size));
	if (*size < 1024 || *size > 1 << 20)
		return error_usage("from 1K to 1M of a stack can be copied, not %s", value);
	*size = *size / 8 * 8;
	return NULL;
}

static struct error *set_max_cpu(void *field, const char *value)
{
	TRY(cli_percent(field, value));
	return *(double *)field > 0 ? NULL
				    : error_usage("the daemon needs some CPU; 100%% is no limit");
}

static struct error *set_max_memory(void *field, const char *value)
{
	TRY(parse_size(value, field));
	return *(uint64_t *)field < 16 << 20 ? error_usage("the least is 16M, not %s", value)
					     : NULL;
}

static struct error *set_separate(void *field, const char *value)
{
	static const char *const choices[] = { "thread", "cpu", "title" };
	struct separation *separate = field;
	bool *flags[] = { &separate->threads, &separate->cpus, &separate->titles };
	scoped(texts_release) struct texts words = { 0 };

	text_split(value, &words);
	vec_each(word, &words) {
		size_t found;

		TRY(text_choose("dimension", *word, choices, ARRAY_LEN(choices), &found));
		*flags[found] = true;
	}
	return NULL;
}

static struct error *set_container_state(void *field, const char *value)
{
	scoped(texts_release) struct texts dirs = { 0 };

	text_split(value, &dirs);
	vec_each(dir, &dirs) {
		if (**dir != '/')
			return error_remedy(error_usage("'%s' is not an absolute path", *dir),
					    "name a runtime's directory, such as /srv/docker");
	}
	return cli_text(field, value);
}

static struct error *set_runtimes(void *field, const char *value)
{
	const char *choices[LANGUAGE_COUNT + 2] = { [LANGUAGE_COUNT] = "all", "none" };
	scoped(texts_release) struct texts words = { 0 };
	uint32_t *unwanted = field;

	memcpy(choices, language_names, sizeof(language_names));
	text_split(value, &words);
	if (!words.len)
		return error_remedy(error_usage("the list is empty"),
				    "write none, all, or a list such as python,ruby");
	*unwanted = ALL_LANGUAGES;
	vec_each(word, &words) {
		size_t found;

		TRY(text_choose("runtime", *word, choices, ARRAY_LEN(choices), &found));
		if (found > LANGUAGE_COUNT && words.len > 1)
			return error_usage("none cannot stand beside other runtimes");
		*unwanted &= ~(found == LANGUAGE_COUNT ? ALL_LANGUAGES : 1U << found);
	}
	return NULL;
}

static struct error *set_slice(void *field, const char *value)
{
	int64_t *slice = field;

	TRY(parse_duration(value, slice));
	if (*slice < SHORTEST_SLICE || *slice > HOUR)
		return error_usage("a slice lasts from 100ms to 1h, not %s", value);
	return NULL;
}

static struct error *set_age(void *field, const char *value)
{
	/* Neither "90" nor "6M" may pass for a few minutes. */
	if (!value[strspn(value, "0123456789. ")])
		return error_remedy(error_usage("'%s' needs a unit", value),
				    "write, for example, 90d or 12h");
	TRY(parse_duration(value, field));
	TRY(refuse_lone_m(value));
	return *(int64_t *)field < SECOND ? error_usage("the least is 1s, not %s", value) : NULL;
}

static struct error *set_max_size(void *field, const char *value)
{
	TRY(parse_size(value, field));
	return *(uint64_t *)field < DB_SMALLEST_CAP ? error_usage("the least is 1M, not %s", value)
						    : NULL;
}

#define FIELD(name) offsetof(struct settings, name)

const struct cli_option collection_options[] = {
	{ "event", 'e', "EVENT", settings_add_events, 0,
	  "what to sample, such as cache-misses, page-faults, sched:sched_switch or mem:SYMBOL:w; see 'everprof events'. May be repeated. The default is cpu-clock" },
	{ "frequency", 'F', "HZ", set_frequency, FIELD(rate),
	  "samples a second on each busy CPU (default 99, and 999 for record)" },
	{ "period", 'c', "N", set_period, FIELD(rate),
	  "take a sample every N events instead; cpu-clock counts nanoseconds" },
	{ "waiting", 0, "on|off", set_waiting, FIELD(waiting),
	  "whether the daemon also polls what threads wait for (default on, and off if events are given)" },
	{ "stacks", 0, "KIND", set_stacks, FIELD(stacks),
	  "how callers are found: unwind (the default), fp for frame pointers alone, or none" },
	{ "stack-size", 0, "SIZE", set_stack_size, FIELD(stack_size),
	  "the most of a stack that is copied for unwinding (default 256K, or 32K without BPF)" },
	{ "runtimes", 0, "LIST", set_runtimes, FIELD(unwanted_languages),
	  "whose own functions and lines to read: all (the default), none, or some of python, ruby, php, perl, java and javascript" },
	{ "cgroup", 0, "PATH", cli_text, FIELD(cgroup),
	  "sample only this cgroup directory and its children" },
	{ "separate", 0, "LIST", set_separate, FIELD(separate),
	  "also keep apart each thread, cpu, or process title" },
	{ "container-state", 0, "LIST", set_container_state, FIELD(container_state),
	  "also look for the names of containers in these directories of Docker, containerd, CRI-O or Podman" },
	{ "timeline", 0, NULL, cli_flag, FIELD(timeline),
	  "also keep each sample's time, CPU, thread and address, for 'everprof samples'" },
	{ "timeline-size", 0, "SIZE", set_max_size, FIELD(timeline_size),
	  "past this, delete the oldest of those (default 256M, and at most a quarter of --max-size)" },
	{ "memory", 0, NULL, cli_flag, FIELD(memory),
	  "keep a timeline of loads and stores, for 'everprof c2c'; without hardware for that, of registers" },
	{ "slice", 0, "TIME", set_slice, FIELD(slice),
	  "how often samples reach the database (default 10s)" },
	{ "keep", 0, "TIME", set_age, FIELD(limits.keep),
	  "delete samples older than this (default 90d)" },
	{ "keep-detail", 0, "TIME", set_age, FIELD(limits.keep_detail),
	  "roll up samples older than this (default 7d)" },
	{ "max-size", 0, "SIZE", set_max_size, FIELD(limits.max_size),
	  "never let the database grow past this (default 2G, or more with many CPUs and a large disk); it remembers these three, and record has no defaults for them" },
	{ "max-cpu", 0, "PERCENT", set_max_cpu, FIELD(max_cpu),
	  "past this share of the machine, drop stacks and then lower the rate (default 1%, and none if the rate is given)" },
	{ "max-memory", 0, "SIZE", set_max_memory, FIELD(max_memory),
	  "the most memory for the daemon with its workers (default 256M, and up to 512M with over 32 CPUs)" },
	{ "group", 0, "GROUP", db_group_parse, FIELD(group),
	  "let this group read the database (default " DEFAULT_GROUP
	  ", if it exists, for " DAEMON_DATABASE ")" },
	{ "config", 0, "FILE", cli_text, FIELD(config),
	  "take the options that are not given here from this file (default /etc/everprof.conf, and none for record)" },
	{ 0 },
};

const struct cli_option database_option[] = {
	{ "db", 0, "DIR", cli_text, 0, "the database; $EVERPROF_DB does the same" },
	{ 0 },
};

const char *database_path(const char *option, const char *fallback)
{
	const char *variable = getenv("EVERPROF_DB");

	if (option)
		return option;
	return variable && *variable ? variable : fallback;
}
