#include "pp/group/ratio.h"

#include <stdio.h>

#include "libbase/clock.h"

/* Returns an event's name without its PMU and modifiers, and stores those in `scope`. The caller
 * frees both. Only events of equal scope form a ratio. */
static char *split_name(const char *name, char **scope)
{
	static const char *const synonyms[][2] = {
		{ "cpu-cycles", "cycles" },
		{ "cpu_cycles", "cycles" },
		{ "cpu_clk_unhalted", "cycles" },
		{ "inst_retired", "instructions" },
		{ "retired_instructions", "instructions" },
		{ "branch-instructions", "branches" },
	};
	const char *start =
		strchr(name, '/') && !text_after(name, "mem:") ? strchr(name, '/') + 1 : name;
	size_t len = strcspn(start, ":/");
	scoped(free_pointer) char *bare = text_lower(estrndup(start, len));
	const char *rest = start + len + (start[len] != 0);

	*scope = eformat("%.*s %s%s", (int)(start - name), name,
			 rest[strspn(rest, "ukhgidp")] ? rest : "",
			 !strchr(rest, 'u') == !strchr(rest, 'k') ? ""
			 : strchr(rest, 'u')			  ? "u"
								  : "k");
	for (size_t i = 0; i < ARRAY_LEN(synonyms); i++) {
		if (streq(bare, synonyms[i][0]))
			return estrdup(synonyms[i][1]);
	}
	return TAKE(bare);
}

static bool find(const struct rated *events, size_t count, const char *wanted, const char *scope,
		 struct ratio *out)
{
	for (out->base = 0; out->base < count; out->base++) {
		scoped(free_pointer) char *its_scope = NULL;
		scoped(free_pointer) char *name = split_name(events[out->base].name, &its_scope);

		if (streq(name, wanted) && streq(its_scope, scope))
			return true;
	}
	return false;
}

/* Returns the event whose misses `name` counts, or NULL. The caller frees it. */
static char *attempts_of(const char *name)
{
	if (streq(name, "cache-misses") || streq(name, "branch-misses"))
		return estrdup(*name == 'c' ? "cache-references" : "branches");
	if (!text_ends_with(name, "-misses"))
		return NULL;
	return eformat("%.*s%s", (int)(strlen(name) - strlen("-misses")), name,
		       strstr(name, "prefetch") ? "es" : "s");
}

bool ratio_choose(const struct rated *events, size_t count, size_t which, struct ratio *out)
{
	scoped(free_pointer) char *scope = NULL;
	scoped(free_pointer) char *name = split_name(events[which].name, &scope);
	scoped(free_pointer) char *attempts = attempts_of(name);

	if (events[which].is_time)
		return false;
	*out = (struct ratio){ 0, 1, false, "IPC", "instructions per cycle" };
	if (streq(name, "instructions") && find(events, count, "cycles", scope, out))
		return true;
	*out = (struct ratio){ 0, 1, true, "missed", "missed" };
	if (attempts && find(events, count, attempts, scope, out))
		return true;
	*out = (struct ratio){ 0, 1, true, "stalled", "of the cycles" };
	if (text_after(name, "stalled-cycles") && find(events, count, "cycles", scope, out))
		return true;
	*out = (struct ratio){ 0, 1000, false, "/1k insn", "per 1,000 instructions" };
	if (attempts && find(events, count, "instructions", scope, out))
		return true;
	*out = (struct ratio){ 0, SECOND, false, "/CPU s", "per CPU second" };
	while (out->base < count &&
	       !(events[out->base].is_time && strstr(events[out->base].name, "-clock")))
		out->base++;
	return out->base < count;
}

double ratio_of(const struct ratio *ratio, double count, double base)
{
	return base > 0 ? ratio->factor * count / base : -1;
}

struct shown show_ratio(const struct ratio *ratio, double value)
{
	struct shown none = { "" };

	if (ratio->is_share)
		return value >= 0 ? show_format("%.1f%%", 100 * value) : none;
	if (value >= 1000)
		return show_count((uint64_t)value);
	return value >= 0 ? show_format("%.2f", value) : none;
}
