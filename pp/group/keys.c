#include "pp/group/keys.h"

#include "libbase/text/text.h"
#include "pp/profile/language.h"

#define CONTEXT bucket_context(profile, bucket)
#define LOCATION (&profile->locations.at[bucket->location])
#define IMAGE location_image(profile, bucket->location)
#define LINE(member) (LOCATION->line ? profile->lines.at[LOCATION->line - 1].member : 0U)
#define TIME_STEP (&profile->time_steps.at[bucket->time_step])

#define GETTER(name, value)                                                                    \
	static uint64_t get_##name(const struct profile *profile, const struct bucket *bucket) \
	{                                                                                      \
		return value;                                                                  \
	}

GETTER(event, CONTEXT->event)
GETTER(image, IMAGE->path)
GETTER(image_id, profile->image_hashes.at[LOCATION->image])
GETTER(build_id, IMAGE->build_id)
GETTER(app, CONTEXT->app)
GETTER(comm, CONTEXT->comm)
GETTER(symbol, LOCATION->name)
GETTER(file, LINE(file))
GETTER(line, LINE(number) ? LINE(number) + UINT64_C(1) : 0)
GETTER(address, LOCATION->address + 1) /* DB_NO_ADDRESS becomes 0 */
GETTER(cgroup, CONTEXT->cgroup)
GETTER(container, profile->containers.at[bucket->context])
GETTER(pod, CONTEXT->pod)
GETTER(namespace, CONTEXT->namespace)
GETTER(title, CONTEXT->title)
GETTER(wait, db_is_waiting(&profile->tables, CONTEXT->event) ? CONTEXT->labels : 0)
GETTER(pid, CONTEXT->pid)
GETTER(tid, CONTEXT->tid)
GETTER(cpu, CONTEXT->cpu)
GETTER(time, (uint64_t)TIME_STEP->time + 1)
GETTER(host, TIME_STEP->host)
GETTER(defined_in, LOCATION->defined_in)
GETTER(script, language_file(profile, LOCATION))
GETTER(aliases, LOCATION->aliases)
GETTER(inlined_into, LOCATION->inlined_into)
GETTER(inlined_at, LOCATION->inlined_at)
GETTER(unit, profile->units.at[bucket->context])

static const struct key all_keys[] = {
	{ "event", KEY_TEXT, 0, get_event, "-" },
	{ "image", KEY_PATH, BY_IMAGE, get_image, "-" },
	{ "image_id", KEY_TEXT, BY_IMAGE, get_image_id, "-" },
	{ "build_id", KEY_TEXT, BY_IMAGE, get_build_id, "-" },
	{ "app", KEY_PATH, BY_APP, get_app, "-" },
	{ "comm", KEY_TEXT, BY_COMM, get_comm, "-" },
	{ "symbol", KEY_TEXT, BY_SYMBOL, get_symbol, "(no symbols)" },
	{ "file", KEY_PATH, BY_LINE, get_file, "(no lines)" },
	{ "line", KEY_NUMBER, BY_LINE, get_line, "-" },
	{ "address", KEY_ADDRESS, BY_ADDRESS, get_address, "-" },
	{ "cgroup", KEY_TEXT, BY_CGROUP, get_cgroup, "-" },
	{ "unit", KEY_TEXT, BY_CGROUP, get_unit, "-" },
	{ "container", KEY_TEXT, BY_CGROUP, get_container, "-" },
	{ "pod", KEY_TEXT, BY_CGROUP, get_pod, "-" },
	{ "namespace", KEY_TEXT, BY_CGROUP, get_namespace, "-" },
	{ "title", KEY_TEXT, BY_COMM | BY_TITLE, get_title, "-" },
	{ "wait", KEY_TEXT, BY_LABELS, get_wait, "-" },
	{ "pid", KEY_NUMBER, BY_PID, get_pid, "-" },
	{ "tid", KEY_NUMBER, BY_TID, get_tid, "-" },
	{ "cpu", KEY_NUMBER, BY_CPU, get_cpu, "-" },
	{ "time", KEY_TIME, BY_TIME, get_time, "-" },
	{ "host", KEY_TEXT, BY_HOST, get_host, "-" },
};

static const struct remark {
	const char *of;
	struct key key;
	bool needs_inlining;
} remarks[] = {
	{ "symbol", { "defined_in", KEY_TEXT, BY_SYMBOL, get_defined_in, "" }, false },
	{ "symbol", { "aliases", KEY_LIST, BY_SYMBOL, get_aliases, "" }, false },
	{ "symbol", { "inlined_into", KEY_LIST, 0, get_inlined_into, "" }, true },
	{ "line", { "inlined_at", KEY_LIST, 0, get_inlined_at, "" }, true },
};

_Static_assert(ARRAY_LEN(all_keys) + ARRAY_LEN(remarks) <= MAX_KEYS, "a list must hold every key");

void keys_add_remarks(struct key_list *keys, bool inlines)
{
	for (const struct remark *remark = remarks; remark < remarks + ARRAY_LEN(remarks);
	     remark++) {
		if (keys_find(keys, remark->of) >= 0 && keys_find(keys, remark->key.name) < 0 &&
		    (inlines || !remark->needs_inlining))
			keys->at[keys->len++] = &remark->key;
	}
}

void keys_add_script(struct key_list *keys)
{
	static const struct key script = { "defined_in", KEY_TEXT, 0, get_script, "" };

	keys->at[keys->len++] = &script;
}

bool key_is_remark(const struct key *key)
{
	return key->type == KEY_LIST || key->get == get_defined_in;
}

bool key_only_informs(const struct key *key)
{
	return key->get == get_aliases;
}

int keys_find(const struct key_list *keys, const char *name)
{
	for (size_t i = 0; i < keys->len; i++) {
		if (streq(keys->at[i]->name, name))
			return (int)i;
	}
	return -1;
}

static struct error *add_key(struct key_list *keys, const char *name)
{
	const char *names[ARRAY_LEN(all_keys)];
	size_t found;

	for (size_t i = 0; i < ARRAY_LEN(all_keys); i++)
		names[i] = all_keys[i].name;
	TRY(text_choose("key", name, names, ARRAY_LEN(names), &found));
	if (streq(names[found], "line"))
		TRY(add_key(keys, "file"));
	if (keys_find(keys, names[found]) < 0)
		keys->at[keys->len++] = &all_keys[found];
	return NULL;
}

struct error *keys_parse(const char *list, struct key_list *keys)
{
	scoped(texts_release) struct texts names = { 0 };

	text_split(list, &names);
	TRY(add_key(keys, names.len ? "event" : list));
	vec_each(name, &names) {
		for (char *dash; (dash = strchr(*name, '-'));)
			*dash = '_'; /* build-id, as the option is spelt */
		TRY(add_key(keys, *name));
	}
	return NULL;
}

unsigned keys_mask(const struct key_list *keys)
{
	unsigned mask = 0;

	for (size_t i = 0; i < keys->len; i++)
		mask |= keys->at[i]->mask;
	return mask;
}
