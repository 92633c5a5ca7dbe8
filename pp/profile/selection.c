#include "pp/profile/selection.h"

#include <ctype.h>
#include <fnmatch.h>

#include "libbase/text/text.h"
#include "libdb/format/labels.h"
#include "pp/profile/cgroups.h"
#include "pp/profile/clones.h"

bool selects_slice(struct db_range range, const struct db_tables *tables,
		   const struct db_slice *slice)
{
	if (range.run != DB_RUN_ALL && range.run != tables->setups.at[slice->setup].run)
		return false;
	if (slice->last <= range.after_slice ||
	    (range.through_slice && slice->first > range.through_slice))
		return false;
	return span_is_in(slice->start, slice->end, range.since, range.until);
}

/* Brackets and stars are common in names, so a glob also matches its own text. A glob such as
 * "[kernel]" is only a name, never a character class. */
static bool glob_matches(const char *glob, const char *text)
{
	bool is_bracketed = *glob == '[' && strchr(glob, ']') == glob + strlen(glob) - 1;

	return streq(glob, text) || (!is_bracketed && *text && fnmatch(glob, text, 0) == 0);
}

static bool path_matches(const char *glob, const char *path)
{
	return glob_matches(glob, strchr(glob, '/') ? path : path_base(path));
}

static bool matches_in_any_case(const char *wanted, const char *name)
{
	return strcasecmp(wanted, name) == 0 || fnmatch(wanted, name, FNM_CASEFOLD) == 0;
}

static bool build_id_matches(const char *prefix, const char *id)
{
	return strncasecmp(id, prefix, strlen(prefix)) == 0;
}

static bool cgroup_matches(const char *given, const char *path)
{
	static const char *const mounts[] = { "/sys/fs/cgroup/unified", "/sys/fs/cgroup/perf_event",
					      "/sys/fs/cgroup" };
	scoped(free_pointer) char *ancestor = estrdup(path);
	bool is_path = strchr(given, '/') != NULL;

	/* Also accept a directory in the cgroup file system, as `start --cgroup` does. */
	for (size_t i = 0; i < ARRAY_LEN(mounts); i++)
		given = path_below(given, mounts[i]) ?: given;
	scoped(free_pointer) char *glob =
		eformat("%s%s", is_path && *given != '*' ? "/" : "", given);

	path_tidy(glob);
	if (streq(glob, "/"))
		return *path != 0;
	for (char *slash; (slash = strrchr(ancestor, '/')); *slash = 0) {
		if (path_matches(glob, ancestor))
			return true;
	}
	return false;
}

static bool cgroup_matches_as_shown(const char *given, const char *path)
{
	scoped(free_pointer) char *readable = cgroup_readable(path);

	return cgroup_matches(given, path) || cgroup_matches(given, readable);
}

/* A container's id may be given longer than it is shown. */
static bool container_id_matches(const char *given, const char *cgroup)
{
	const char *id = cgroup_container_id(cgroup);

	return id && strlen(given) >= SHORT_ID_SIZE && text_after(id, given);
}

static bool unit_matches(const char *glob, const char *cgroup)
{
	scoped(free_pointer) char *unit = cgroup_unit(cgroup);
	scoped(free_pointer) char *service = eformat("%s.service", glob);

	if (!unit)
		return false;
	scoped(free_pointer) char *readable = cgroup_readable(unit);
	scoped(free_pointer) char *instance = eformat("%s@*.service", glob);

	return glob_matches(glob, unit) || glob_matches(instance, unit) ||
	       glob_matches(service, unit) || glob_matches(glob, readable) ||
	       glob_matches(service, readable) || container_id_matches(glob, cgroup);
}

static bool any_matches(const struct texts *globs, bool (*matches)(const char *, const char *),
			const char *text)
{
	vec_each(glob, globs) {
		if (matches(*glob, text))
			return true;
	}
	return !globs->len;
}

/* `stored` is the number plus one. */
static bool any_equals(const struct numbers *numbers, uint32_t stored)
{
	vec_each(number, numbers) {
		if (*number + 1 == stored)
			return true;
	}
	return !numbers->len;
}

bool selects_host(const struct selection *selection, const char *host)
{
	return any_matches(&selection->hosts, matches_in_any_case, host);
}

bool selects_slice_and_host(const struct selection *selection, struct db_range range,
			    const struct db_tables *tables, const struct db_slice *slice)
{
	return selects_slice(range, tables, slice) &&
	       selects_host(selection, db_text(tables, tables->setups.at[slice->setup].host));
}

bool selects_event(const struct selection *selection, const char *event)
{
	return any_matches(&selection->events, matches_in_any_case, event);
}

char *selected_label(const struct selection *selection, const char *labels)
{
	scoped(free_pointer) char *list = estrdup(labels);

	for (char *rest = *labels && selection->events.len ? list : NULL, *label;
	     (label = strsep(&rest, ","));) {
		if (selects_event(selection, label))
			return estrdup(label);
	}
	return NULL;
}

static bool selects_label(const struct selection *selection, const char *labels)
{
	scoped(free_pointer) char *label = selected_label(selection, labels);

	return label;
}

/* A glob that was written for sampled events must not pick up one that is kept aside. */
static bool names_aside(const struct selection *selection, const char *event)
{
	vec_each(name, &selection->events) {
		if (strcasecmp(*name, event) == 0 ||
		    (text_after(*name, DB_BRANCH_RECORDS) && matches_in_any_case(*name, event)))
			return true;
	}
	return false;
}

static bool selects_stored_event(const struct selection *selection, const struct db_tables *tables,
				 uint32_t event)
{
	if (db_is_aside(tables, event) && !selection->waits && !selection->takes_asides)
		return names_aside(selection, db_is_waiting(tables, event)
						      ? DB_OFF_CPU
						      : db_text(tables, event));
	if (db_is_waiting(tables, event))
		return selects_event(selection, DB_OFF_CPU);
	return !selection->waits && selects_event(selection, db_text(tables, event));
}

static bool selects_wait(const struct selection *selection, const char *label)
{
	for (enum wait_kind kind = 0; kind < WAIT_KINDS; kind++) {
		if ((selection->waits >> kind & 1) && streq(label, wait_kind_names[kind]))
			return true;
	}
	return !selection->waits;
}

static bool selects_event_of(const struct selection *selection, const struct db_tables *tables,
			     const struct db_context *context)
{
	const char *labels = db_text(tables, context->labels);

	if (selects_stored_event(selection, tables, context->event))
		return selects_wait(selection, labels);
	return !selection->waits && !db_is_waiting(tables, context->event) &&
	       selects_label(selection, labels);
}

bool selects_stats(const struct selection *selection, const struct db_tables *tables,
		   const struct db_event_stats *stats)
{
	if (selects_stored_event(selection, tables, stats->event))
		return true;
	for (size_t i = 0; (stats->flags & DB_EVENT_LABELLED) && i < DB_LABEL_COUNT; i++) {
		if (selects_event(selection, db_labels[i]))
			return true;
	}
	return false;
}

bool selects_task(const struct selection *selection, uint32_t tid, uint32_t cpu)
{
	return any_equals(&selection->tids, tid) &&
	       (!selection->cpus.len || cpus_contain(&selection->cpus, (int)(cpu - 1)));
}

static bool selects_container(const struct selection *selection, const struct db_tables *tables,
			      const struct db_context *context)
{
	scoped(free_pointer) char *name =
		selection->containers.len ? context_container(tables, context) : NULL;

	return any_matches(&selection->containers, glob_matches, name ?: "") ||
	       any_matches(&selection->containers, container_id_matches,
			   db_text(tables, context->cgroup));
}

bool selects_context(const struct selection *selection, const struct db_tables *tables,
		     const struct db_context *context)
{
	const char *cgroup = db_text(tables, context->cgroup);

	return any_equals(&selection->pids, context->pid) &&
	       selects_task(selection, context->tid, context->cpu) &&
	       selects_event_of(selection, tables, context) &&
	       (any_matches(&selection->apps, path_matches, db_text(tables, context->app)) ||
		any_matches(&selection->apps, path_matches,
			    db_text(tables, context->executable))) &&
	       any_matches(&selection->titles, glob_matches, db_text(tables, context->title)) &&
	       any_matches(&selection->pods, glob_matches, db_text(tables, context->pod)) &&
	       any_matches(&selection->namespaces, glob_matches,
			   db_text(tables, context->namespace)) &&
	       selects_container(selection, tables, context) &&
	       any_matches(&selection->comms, glob_matches, db_text(tables, context->comm)) &&
	       any_matches(&selection->cgroups,
			   selection->cgroups_are_exact ? streq : cgroup_matches_as_shown,
			   cgroup) &&
	       (any_matches(&selection->units, unit_matches, cgroup) ||
		any_matches(&selection->units, glob_matches, db_text(tables, context->container)));
}

bool selects_image(const struct selection *selection, const struct db_tables *tables,
		   const struct db_image *image)
{
	return any_matches(&selection->images, path_matches, db_text(tables, image->path)) &&
	       any_matches(&selection->build_ids, build_id_matches,
			   db_text(tables, image->build_id));
}

/* Cuts a C++ name before its parameters. */
static void drop_parameters(char *name)
{
	char *at = strrchr(name, ')');

	for (int depth = 0; at && at > name; at--) {
		depth += (*at == ')') - (*at == '(');
		if (!depth) {
			*at = 0;
			return;
		}
	}
}

/* In a name without parameters, finds where the return type that comes with template arguments
 * ends, and where those arguments begin. Without any, that is its start and its end. */
static void find_template(const char *name, size_t *start, size_t *arguments)
{
	int depth = 0;

	*start = 0;
	*arguments = strlen(name);
	for (size_t at = 0; text_ends_with(name, ">") && name[at]; at++) {
		if (!depth && name[at] == ' ')
			*start = at + 1;
		if (!depth && name[at] == '<')
			*arguments = at;
		depth +=
			(name[at] == '<' || name[at] == '(') - (name[at] == '>' || name[at] == ')');
	}
	if (*arguments <= *start)
		*arguments = strlen(name);
}

bool selects_symbol(const struct selection *selection, const char *name, const char *raw)
{
	const struct texts *globs = &selection->symbols;

	if (any_matches(globs, glob_matches, name) || any_matches(globs, glob_matches, raw))
		return true;
	scoped(free_pointer) char *whole = estrdup(name);
	scoped(free_pointer) char *mangled = estrdup(raw);
	size_t start;
	size_t arguments;

	name_across_builds(whole);
	name_across_builds(mangled);
	if (any_matches(globs, glob_matches, mangled))
		return true;
	if (streq(name, raw))
		return false;
	scoped(free_pointer) char *bare = estrdup(whole);

	drop_parameters(bare);
	find_template(bare, &start, &arguments);
	scoped(free_pointer) char *plain = estrndup(bare + start, arguments - start);
	const char *const spellings[] = { whole, whole + start, bare, bare + start, plain };

	for (size_t i = 0; i < ARRAY_LEN(spellings); i++) {
		if (any_matches(globs, glob_matches, spellings[i]))
			return true;
	}
	return false;
}

#define LEND(list)                                       \
	do {                                             \
		__typeof__(to->list) own = to->list;     \
		to->list = own.len ? own : from->list;   \
		from->list = own.len ? from->list : own; \
	} while (0)

void selection_lend(struct selection *from, struct selection *to)
{
	if (!to->waits) {
		to->waits = from->waits;
		from->waits = 0;
	}
	LEND(events);
	LEND(images);
	LEND(apps);
	LEND(symbols);
	LEND(comms);
	LEND(build_ids);
	LEND(cgroups);
	LEND(units);
	LEND(containers);
	LEND(pods);
	LEND(namespaces);
	LEND(titles);
	LEND(hosts);
	LEND(pids);
	LEND(tids);
	LEND(cpus);
}

void selection_release(struct selection *s)
{
	struct texts *lists[] = { &s->events, &s->images,     &s->apps,	   &s->symbols,
				  &s->comms,  &s->build_ids,  &s->cgroups, &s->units,
				  &s->hosts,  &s->containers, &s->pods,	   &s->namespaces,
				  &s->titles };

	for (size_t i = 0; i < ARRAY_LEN(lists); i++)
		texts_release(lists[i]);
	vec_release(&s->pids);
	vec_release(&s->tids);
	cpus_release(&s->cpus);
	if (s->source)
		s->source->close(s->source);
	s->source = NULL;
}
