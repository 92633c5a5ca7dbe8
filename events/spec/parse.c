#include "events/spec/parse.h"

#include <ctype.h>
#include <stdio.h>

#include "events/spec/breakpoint.h"
#include "events/spec/generic.h"
#include "events/spec/terms.h"
#include "events/spec/tracepoint.h"
#include "events/spec/vendor.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define MODIFIERS "ukhgid" /* in the order of enum event_modifier */
#define MAX_PRECISE 3
#define LONGEST_SPEC (EVENT_NAME_SIZE - 16)

/* One event, taken apart. */
struct spec {
	char *head; /* a name, a PMU or a breakpoint */
	bool has_terms;
	struct texts terms;
	char *label;
	bool is_classic;    /* written in OProfile's form */
	struct event event; /* with its modifiers and its rate */
};

static void spec_release(struct spec *spec)
{
	free(spec->head);
	free(spec->label);
	texts_release(&spec->terms);
}

static bool is_breakpoint(const char *text)
{
	return strncasecmp(text, "mem:", 4) == 0;
}

/* Whether the slash opens or closes terms, and is not that of a breakpoint's length. */
static bool bounds_terms(const char *item, const char *at)
{
	return *at == '/' && !(is_breakpoint(item) && isdigit((unsigned char)at[1]));
}

void events_split(const char *list, struct texts *out)
{
	while (*(list += strspn(list, ",{ \t"))) {
		const char *end = list;
		int depth = 0; /* the nesting of brackets in a C++ name */

		for (bool in_terms = false; *end && (in_terms || depth || !strchr(",}", *end));
		     end++) {
			in_terms ^= bounds_terms(list, end);
			depth += (*end == '<' || *end == '(') - (depth && strchr(">)", *end));
		}
		/* What follows a group, as in {a,b}:u, is for each of its members. */
		const char *group_end = strpbrk(end, "{}");
		const char *shared = group_end && *group_end == '}' ? group_end + 1 : "";
		size_t len = (size_t)(end - list);

		while (len && isblank(list[len - 1]))
			len--;
		if (len)
			texts_add(out, "%.*s%.*s", (int)len, list, (int)strcspn(shared, ", \t"),
				  shared);
		list = end + (*end == '}' ? strcspn(end, ",") : 0);
	}
}

static bool are_modifiers(const char *text)
{
	return *text && !text[strspn(text, MODIFIERS "pUKHGIDP")];
}

static struct error *bad_modifiers(const char *text)
{
	return error_remedy(
		error_usage("'%s' is not a list of modifiers", text),
		"they are u (user), k (kernel), h (host), g (guests), i (not idle), d (pinned) and p, pp or ppp (precise)");
}

static void set_modifiers(const char *text, struct event *event)
{
	for (; *text; text++) {
		const char *found = strchr(MODIFIERS, tolower((unsigned char)*text));

		if (found)
			event->modifiers |= 1U << (found - MODIFIERS);
		else
			event->precise = MIN(event->precise + 1, MAX_PRECISE);
	}
}

static void take_modifiers(char *text, struct event *event)
{
	for (char *colon;
	     (colon = strrchr(text, ':')) && are_modifiers(colon + 1) &&
	     !(colon > text && colon[-1] == ':') && !(is_breakpoint(text) && colon == text + 3);
	     *colon = 0)
		set_modifiers(colon + 1, event);
}

static struct error *take_terms(struct spec *spec)
{
	char *open = spec->head;

	while (*open && !bounds_terms(spec->head, open))
		open++;
	if (!*open)
		return NULL;
	char *close = strchr(open + 1, '/');

	if (!close)
		return error_remedy(error_usage("its second slash is missing"),
				    "write, for example, cpu/event=0x3c,umask=0/");
	*open = *close++ = 0;
	if (*close && !are_modifiers(close))
		return bad_modifiers(close);
	set_modifiers(close, &spec->event);
	spec->has_terms = true;
	text_split(open + 1, &spec->terms);
	return terms_take_own(&spec->terms, &spec->event.rate, &spec->label);
}

/* Parses NAME:COUNT[:UNITMASK[:KERNEL[:USER]]]. The head becomes NAME[:UNITMASK]. */
static struct error *take_classic_fields(struct spec *spec)
{
	char *rest = strchr(spec->head, ':');
	uint64_t kernel = 1;
	uint64_t user = 1;
	uint64_t number = 0;

	/* Tracepoints may start with a digit, but have letters too. */
	if (!rest || spec->has_terms || is_breakpoint(spec->head) ||
	    strspn(rest + 1, "-0123456789") < MAX(strcspn(rest + 1, ":"), 1))
		return NULL;
	spec->is_classic = true;
	*rest++ = 0;
	struct error *err = error_wrap(
		parse_integer(strsep(&rest, ":"), 1, INT64_MAX, &spec->event.rate.period), "count");
	const char *mask = rest ? strsep(&rest, ":") : "";

	if (!err && rest)
		err = error_wrap(parse_integer(strsep(&rest, ":"), 0, 1, &kernel), "kernel");
	if (!err && rest)
		err = error_wrap(parse_integer(rest, 0, 1, &user), "user");
	if (!err && !kernel && !user)
		err = error_usage("it leaves out both kernel and user code");
	if (err)
		return error_remedy(
			err,
			"write NAME:count[:unitmask[:kernel[:user]]], as in CPU_CLK_UNHALTED:100000:0:1:1");
	if (kernel != user)
		spec->event.modifiers |= user ? ONLY_USER : ONLY_KERNEL;
	scoped(free_pointer) char *name = spec->head;

	if (*mask && failed(parse_number(mask, &number)))
		spec->head = eformat("%s:%s", name, mask);
	else
		spec->head = number ? eformat("%s:0x%" PRIx64, name, number) : estrdup(name);
	return NULL;
}

static struct error *take_apart(const char *text, struct spec *spec)
{
	spec->head = estrdup(text);
	if (strlen(text) > LONGEST_SPEC)
		return error_remedy(error_usage("it is longer than %d characters", LONGEST_SPEC),
				    "give a breakpoint by its address or its mangled name");
	take_modifiers(spec->head, &spec->event);
	TRY(take_terms(spec));
	take_modifiers(spec->head, &spec->event);
	return take_classic_fields(spec);
}

/* Completes the name, which so far says only what is counted. */
static void finish_name(const struct spec *spec, struct event *event)
{
	scoped(buf_release) struct buf name = { 0 };

	buf_puts(&name, event->name);
	if (!text_ends_with(event->name, "/") && (event->modifiers || event->precise))
		buf_byte(&name, ':');
	for (unsigned i = 0; MODIFIERS[i]; i++) {
		if (event->modifiers & 1U << i)
			buf_byte(&name, (uint8_t)MODIFIERS[i]);
	}
	buf_put(&name, "ppp", event->precise);
	snprintf(event->name, sizeof(event->name), "%s",
		 spec->label ? spec->label : buf_text(&name));
}

static bool are_same(const struct event *a, const struct event *b)
{
	return memcmp(&a->rate, &b->rate, sizeof(a->rate)) == 0 &&
	       a->encodings->type == b->encodings->type &&
	       memcmp(a->encodings->config, b->encodings->config, sizeof(a->encodings->config)) ==
		       0 &&
	       a->modifiers == b->modifiers && a->access == b->access &&
	       streq(a->symbol, b->symbol);
}

static struct error *add(const struct pmus *pmus, const struct spec *spec, struct event event,
			 struct event_list *out)
{
	finish_name(spec, &event);
	event.misses_cores = event.kind == EVENT_HARDWARE && *event.encodings->pmu &&
			     event.encoding_count < pmus->cores;
	if (event.kind != EVENT_OFF_CPU && strcasecmp(event.name, event_off_cpu.name) == 0)
		return error_remedy(error_usage("that name means time off the CPU"),
				    "choose another");
	if (event.kind == EVENT_OFF_CPU && !streq(event.name, event_off_cpu.name))
		return error_remedy(error_usage("it takes no modifiers and no other name"),
				    "write off-cpu, or off-cpu/freq=HZ/");
	vec_each(known, out) {
		if (strcasecmp(known->name, event.name) != 0)
			continue;
		if (are_same(known, &event))
			return NULL;
		return error_remedy(
			error_usage("it is given twice, in two ways"),
			"drop one, or name it, as in cycles/period=100000,name=coarse/");
	}
	vec_add(out, event);
	return NULL;
}

static bool find_generic(const struct spec *spec, struct generic_event *out)
{
	scoped(free_pointer) char *name = estrndup(spec->head, strcspn(spec->head, ":"));
	const char *mask = spec->head + strlen(name);

	/* OProfile's tables require these unit masks for LLC_MISSES and LLC_REFS. */
	if (*mask && spec->is_classic && (streq(mask, ":0x41") || streq(mask, ":0x4f")))
		return strncasecmp(name, "LLC_", 4) == 0 && generic_find_classic(name, out);
	return !*mask && (generic_find_classic(name, out) || generic_find(name, out));
}

static void list_generic(struct texts *names)
{
	struct generic_event generic;

	for (size_t i = 0; generic_at(i, &generic); i++)
		texts_add(names, "%s", generic.name);
}

char *event_meant(const char *name)
{
	scoped(texts_release) struct texts names = { 0 };
	struct generic_event generic;

	list_generic(&names);
	const char *nearest = text_nearest(name, (const char **)names.at, names.len);

	return nearest && !generic_find(name, &generic) ? estrdup(nearest) : NULL;
}

static struct error *unknown(const struct pmus *pmus, const char *name, int tracepoints)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(texts_release) struct texts pairs = { 0 };
	scoped(buf_release) struct buf remedy = { 0 };

	list_generic(&names);
	vec_each(pmu, pmus)
		pmu_list(pmus, pmu, "events", &names);
	if (tracepoints >= 0)
		tracepoints_list(tracepoints, "*:*", &names);
	if (pmus->cores)
		vendor_list(&pairs);
	for (size_t i = 0; i < pairs.len; i += 2)
		vec_add(&names, TAKE(pairs.at[i]));
	const char *nearest = text_nearest(name, (const char **)names.at, names.len);

	if (nearest)
		buf_printf(&remedy, "did you mean '%s'? ", nearest);
	buf_puts(&remedy, "'everprof events' lists what can be sampled here");
	if (!pmus->cores)
		buf_puts(&remedy, ", where there are no hardware counters; cpu-clock gives time");
	else if (vendor_missing_hint())
		buf_printf(&remedy, "; %s", vendor_missing_hint());
	return error_remedy(error_usage("this machine knows no such event"), "%s",
			    buf_text(&remedy));
}

/* Adds the tracepoints that match a name which is no other kind of event. */
static struct error *add_tracepoints(const struct pmus *pmus, const struct spec *spec,
				     struct event_list *out)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(fd_close) int dir = -1;

	if (strchr(spec->head, ':')) {
		TRY(tracepoints_open(&dir));
		tracepoints_list(dir, spec->head, &names);
	}
	vec_each(name, &names) {
		struct event event = spec->event;

		TRY(tracepoint_encode(dir, *name, &event));
		TRY(add(pmus, spec, event, out));
	}
	return names.len ? NULL : unknown(pmus, spec->head, dir);
}

static struct error *encode_terms(const struct pmus *pmus, const struct spec *spec,
				  struct event *event)
{
	scoped(buf_release) struct buf name = { 0 };

	buf_printf(&name, "%s/", spec->head);
	vec_each(term, &spec->terms)
		buf_printf(&name, "%s%s", term == spec->terms.at ? "" : ",", *term);
	snprintf(event->name, sizeof(event->name), "%s/", text_lower(buf_text(&name)));
	return terms_encode(pmus, spec->head, &spec->terms, event);
}

/* Leaves `encoding_count` 0 if the event may be a tracepoint. */
static struct error *encode(const struct pmus *pmus, const struct spec *spec, struct event *event)
{
	scoped(free_pointer) char *name = text_lower(estrdup(spec->head));
	scoped(free_pointer) char *first = estrndup(name, strcspn(name, ":"));
	const struct texts alone = { &name, 1, 1 };
	struct generic_event generic;
	uint64_t code;

	if (spec->terms.len && (is_breakpoint(name) || find_generic(spec, &generic)))
		return error_remedy(error_usage("it has no field '%s'", *spec->terms.at),
				    "it takes period=N, freq=HZ and name=NAME");
	if (spec->terms.len || (spec->has_terms && pmus_find(pmus, name)))
		return encode_terms(pmus, spec, event);
	if (is_breakpoint(name))
		return breakpoint_parse(spec->head + strlen("mem:"), event);
	if (find_generic(spec, &generic)) {
		snprintf(event->name, sizeof(event->name), "%s", generic.name);
		generic_encode(&generic, pmus, event);
		return NULL;
	}
	if (generic_find(first, &generic) && !strchr(first, '_'))
		return spec->is_classic ? error_remedy(error_usage("%s has no unit masks", first),
						       "give 0 for the mask")
					: bad_modifiers(spec->head + strlen(first) + 1);
	snprintf(event->name, sizeof(event->name), "%s", name);
	if (terms_is_raw(name, &code))
		return terms_encode(pmus, "cpu", &alone, event);
	if (terms_find_unit(pmus, name))
		return terms_encode(pmus, terms_find_unit(pmus, name), &alone, event);
	return vendor_encode(name, pmus, event);
}

static struct error *parse_one(const struct pmus *pmus, const char *text, struct event_list *out)
{
	scoped(spec_release) struct spec spec = { 0 };

	TRY(take_apart(text, &spec));
	struct event event = spec.event;

	TRY(encode(pmus, &spec, &event));
	return event.encoding_count ? add(pmus, &spec, event, out)
				    : add_tracepoints(pmus, &spec, out);
}

struct error *events_parse(const struct pmus *pmus, const char *list, struct event_list *out)
{
	scoped(texts_release) struct texts items = { 0 };

	events_split(list, &items);
	if (!items.len)
		return error_remedy(error_usage("no event is named"), "see 'everprof events'");
	vec_each(item, &items)
		TRY(error_wrap(parse_one(pmus, *item, out), "'%.100s'", *item));
	return NULL;
}

struct error *events_parse_here(const char *list, struct event_list *out)
{
	scoped(pmus_release) struct pmus pmus = { 0 };

	pmus_load(PMU_ROOT, &pmus);
	return events_parse(&pmus, list, out);
}

char *event_stored_name(const char *text)
{
	scoped(spec_release) struct spec spec = { 0 };
	struct generic_event generic;

	if (strpbrk(text, "*?[") || failed(take_apart(text, &spec)) || spec.terms.len)
		return estrdup(text);
	if (!is_breakpoint(spec.head) || failed(breakpoint_parse(spec.head + 4, &spec.event)))
		snprintf(spec.event.name, sizeof(spec.event.name), "%s%s",
			 find_generic(&spec, &generic) ? generic.name : spec.head,
			 text_ends_with(text, "//") ? "//" : "");
	finish_name(&spec, &spec.event);
	return estrdup(spec.event.name);
}
