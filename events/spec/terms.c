#include "events/spec/terms.h"

#include <stdio.h>

#include "libbase/text/text.h"

struct error *terms_take_own(struct texts *terms, struct rate *rate, char **name)
{
	scoped(texts_release) struct texts all = { 0 };

	texts_move(&all, terms);
	vec_each(term, &all) {
		scoped(free_pointer) char *lower = text_lower(estrdup(*term));
		const char *value = lower + strcspn(lower, "=") + (strchr(lower, '=') != NULL);
		bool is_period = text_after(lower, "period=") != NULL;
		uint64_t number;

		if (is_period || text_after(lower, "freq=")) {
			if (failed(parse_number(value, &number)) || !number || number > INT64_MAX)
				return error_remedy(error_usage("'%s' is not a rate", *term),
						    "write period=N or freq=HZ, with 1 or more");
			*rate = is_period ? (struct rate){ 0, number } : (struct rate){ number, 0 };
		} else if (text_after(lower, "name=") && *value) {
			free(*name);
			*name = estrdup(*term + strlen("name="));
		} else {
			vec_add(terms, TAKE(lower));
		}
	}
	return NULL;
}

bool terms_is_raw(const char *name, uint64_t *code)
{
	if (*name != 'r' && *name != 'R')
		return false;
	scoped(free_pointer) char *hex =
		eformat("%s%s", strncasecmp(name + 1, "0x", 2) == 0 ? "" : "0x", name + 1);

	return !failed(parse_number(hex, code));
}

static struct error *unknown_term(const struct pmus *pmus, const struct pmu *pmu, const char *name)
{
	scoped(texts_release) struct texts fields = { 0 };
	scoped(buf_release) struct buf list = { 0 };

	pmu_list(pmus, pmu, "format", &fields);
	vec_each(field, &fields)
		buf_printf(&list, "%s, ", *field);
	return error_remedy(
		error_usage("%s has no field or event '%s'", pmu->name, name),
		"its fields are %sconfig, period, freq and name; 'everprof events %s/' lists its events",
		buf_text(&list), pmu->name);
}

static struct error *set_field(const struct pmus *pmus, const struct pmu *pmu, const char *term,
			       struct encoding *out)
{
	scoped(free_pointer) char *name = estrndup(term, strcspn(term, "="));
	scoped(free_pointer) char *format = pmu_read(pmus, pmu, "format", name);
	uint64_t value = 1;

	if (!format && text_after(name, "config") && strlen(name) <= strlen("config1"))
		format = eformat("%s:0-63", name);
	if (!format && terms_is_raw(term, &value))
		format = estrdup("config:0-63");
	if (!format)
		return unknown_term(pmus, pmu, name);
	struct error *err = strchr(term, '=') ? parse_number(strchr(term, '=') + 1, &value) : NULL;

	err = error_wrap(err ? err : pmu_set_field(out, format, value), "%s", name);
	return err ? error_remedy(err, "see %s/%s/format", pmus->root, pmu->name) : NULL;
}

static void take_scale(const struct pmus *pmus, const struct pmu *pmu, const char *name,
		       struct event *out)
{
	scoped(free_pointer) char *scale_file = eformat("%s.scale", name);
	scoped(free_pointer) char *unit_file = eformat("%s.unit", name);
	scoped(free_pointer) char *scale = pmu_read(pmus, pmu, "events", scale_file);
	scoped(free_pointer) char *unit = pmu_read(pmus, pmu, "events", unit_file);

	out->scale = scale ? strtod(scale, NULL) : 0;
	snprintf(out->scaled_unit, sizeof(out->scaled_unit), "%s", unit ? unit : "");
}

static bool is_given(const struct texts *terms, const char *open_term)
{
	vec_each(term, terms) {
		if (strncmp(*term, open_term, strlen(open_term) - 1) == 0)
			return true;
	}
	return false;
}

/* Sets the fields that an event in sysfs stands for. */
static struct error *expand(const struct pmus *pmus, const struct pmu *pmu, const char *definition,
			    const struct texts *given, struct encoding *out)
{
	scoped(texts_release) struct texts terms = { 0 };
	scoped(free_pointer) char *name = NULL;

	text_split(definition, &terms);
	TRY(terms_take_own(&terms, &(struct rate){ 0 }, &name));
	vec_each(term, &terms) {
		if (!text_ends_with(*term, "=?"))
			TRY(set_field(pmus, pmu, *term, out));
		else if (!is_given(given, *term))
			return error_remedy(error_usage("it needs a value for %s", *term),
					    "add that between the slashes");
	}
	return NULL;
}

static struct error *encode_for(const struct pmus *pmus, const struct pmu *pmu,
				const struct texts *terms, struct event *out)
{
	struct encoding encoding = pmu_encoding(pmu);
	scoped(texts_release) struct texts fields = { 0 };

	/* Named events first, so that fields can change them. */
	vec_each(term, terms) {
		scoped(free_pointer) char *definition = pmu_read(pmus, pmu, "events", *term);

		if (!definition) {
			texts_add(&fields, "%s", *term);
			continue;
		}
		TRY(expand(pmus, pmu, definition, terms, &encoding));
		take_scale(pmus, pmu, *term, out);
		if (streq(*term, "cpu-cycles") || streq(*term, "cpu_cycles"))
			out->unit = UNIT_CYCLES;
	}
	vec_each(field, &fields)
		TRY(set_field(pmus, pmu, *field, &encoding));
	out->is_spe = text_after(pmu->name, "arm_spe");
	out->kind = pmu->is_core ? EVENT_HARDWARE : EVENT_DEVICE;
	out->encodings[out->encoding_count++] = encoding;
	return NULL;
}

static struct error *unknown_unit(const struct pmus *pmus, const char *unit)
{
	scoped(buf_release) struct buf list = { 0 };

	vec_each(pmu, pmus) {
		if (list.len < 400)
			buf_printf(&list, "%s%s", list.len ? ", " : "its PMUs are ", pmu->name);
	}
	return error_remedy(strcasecmp(unit, "cpu") == 0
				    ? error_failed("this machine has no hardware counters")
				    : error_failed("this machine has no PMU '%s'", unit),
			    "%s%suse --event cpu-clock for time, or see 'everprof events'",
			    buf_text(&list), list.len ? "; " : "");
}

struct error *terms_encode(const struct pmus *pmus, const char *unit, const struct texts *terms,
			   struct event *out)
{
	const struct pmu *pmu = pmus_find(pmus, unit);

	out->encoding_count = 0;
	if (pmu)
		return encode_for(pmus, pmu, terms, out);
	if (strcasecmp(unit, "cpu") != 0 || !pmus->cores)
		return unknown_unit(pmus, unit);
	/* One type of core that has the event is enough. If none has, report the first one's error.
	 */
	struct error *err = encode_for(pmus, pmus->at, terms, out);

	for (size_t i = 1; i < MIN(pmus->cores, MAX_CORE_TYPES); i++)
		error_free(encode_for(pmus, &pmus->at[i], terms, out));
	if (out->encoding_count)
		error_free(TAKE(err));
	return err;
}

const char *terms_find_unit(const struct pmus *pmus, const char *name)
{
	vec_each(pmu, pmus) {
		scoped(free_pointer) char *definition = pmu_read(pmus, pmu, "events", name);

		if (definition && !strchr(name, '.'))
			return pmu->is_core ? "cpu" : pmu->name;
	}
	return NULL;
}
