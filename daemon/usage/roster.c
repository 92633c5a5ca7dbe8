#include "daemon/usage/roster.h"

#include <signal.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define MOST_PROCESSES 8192
#define MOST_SERVICES 1024
#define COOLING 0.8
#define STALE_AFTER 30 /* slices, after which even an idle process is read again */
#define LINGERS 2 /* slices for which a process that has gone may still turn out to be killed */

struct member {
	struct service *service;
	uint32_t pid;
	uint64_t memory;  /* in KiB */
	uint64_t urgency; /* grows with its samples and with time, until it is read */
	uint64_t seen_at; /* the last slice in which it existed */
	bool is_read, is_killed;
};

/* The first two tell services apart. */
static const size_t text_offsets[SERVICE_TEXTS] = {
	offsetof(struct db_context, app),	 offsetof(struct db_context, cgroup),
	offsetof(struct db_context, executable), offsetof(struct db_context, container),
	offsetof(struct db_context, pod),	 offsetof(struct db_context, namespace)
};

static const char *text_of(const struct db_tables *tables, const struct db_context *context,
			   size_t which)
{
	uint32_t number;

	memcpy(&number, (const char *)context + text_offsets[which], sizeof(number));
	return db_text(tables, number);
}

struct db_context service_context(const struct service *service, struct db_tables *tables)
{
	struct db_context context = { 0 };

	for (size_t i = 0; i < SERVICE_TEXTS; i++) {
		uint32_t number = strpool_add(&tables->strings, service->texts[i]);

		memcpy((char *)&context + text_offsets[i], &number, sizeof(number));
	}
	return context;
}

/* Returns NULL if there are too many. A container's names may turn up after its first samples. */
static struct service *find_service(struct roster *roster, const struct db_tables *tables,
				    const struct db_context *context)
{
	const char *app = db_text(tables, context->app);
	const char *cgroup = db_text(tables, context->cgroup);
	uint64_t key = hash_word(hash_text(app), 3 * hash_text(cgroup));
	struct service *service = intmap_get(&roster->services, key);

	if (!service && roster->services.len >= MOST_SERVICES)
		return NULL;
	if (!service)
		intmap_put(&roster->services, key, service = ecalloc(1, sizeof(*service)));
	for (size_t i = 0; i < SERVICE_TEXTS; i++) {
		if (!service->texts[i] && *text_of(tables, context, i))
			service->texts[i] = estrdup(text_of(tables, context, i));
	}
	return service;
}

static void admit(struct roster *roster, struct service *service, uint32_t pid, uint64_t samples)
{
	struct member *member = intmap_get(&roster->processes, pid);

	if (!member && roster->processes.len >= MOST_PROCESSES)
		return;
	if (!member)
		intmap_put(&roster->processes, pid, member = ecalloc(1, sizeof(*member)));
	if (member->service != service) { /* it is new, or has called exec */
		if (member->service)
			member->service->processes--;
		service->processes++;
		*member = (struct member){ .service = service, .pid = pid };
	}
	member->seen_at = roster->slices;
	member->urgency += samples * STALE_AFTER;
	service->heat += (double)samples;
	service->ran_at = samples ? roster->slices : service->ran_at;
}

void roster_admit(struct roster *roster, const struct db_batch *batch)
{
	const struct db_tables *tables = &batch->tables;
	scoped(free_pointer) uint64_t *samples = ecalloc(tables->contexts.len, sizeof(*samples));

	roster->slices++;
	intmap_each(slot, &roster->services) {
		struct service *service = slot->value;

		service->heat *= COOLING;
		memset(service->values, 0, sizeof(service->values));
	}
	vec_each(row, &batch->rows)
		samples[row->context] += row->samples;
	vec_each(context, &tables->contexts) {
		const char *app = db_text(tables, context->app);
		bool has_run = !text_after(db_text(tables, context->event), DB_OFF_CPU);
		/* The names in brackets are those of the kernel's threads, and of what is unknown.
		 */
		struct service *service = context->pid > 1 && *app && *app != '['
						  ? find_service(roster, tables, context)
						  : NULL;

		if (service)
			admit(roster, service, context->pid - 1,
			      has_run ? samples[context - tables->contexts.at] : 0);
	}
}

bool roster_count_kill(struct roster *roster, uint32_t pid)
{
	struct member *member = intmap_get(&roster->processes, pid);

	if (!member)
		return false;
	/* The kernel logs its victim again if it kills the whole cgroup. */
	member->service->values[DB_USAGE_OOM_KILLS] += !member->is_killed;
	return member->is_killed = true;
}

/* statm counts pages: all, the resident ones, and those of them that are files' or shared. */
static uint64_t read_memory(uint32_t pid)
{
	char text[128];
	char *at = text;
	uint64_t pages[3];

	file_read_start(AT_FDCWD, show_format("/proc/%u/statm", pid).text, text, sizeof(text));
	for (size_t i = 0; i < ARRAY_LEN(pages); i++)
		pages[i] = strtoull(at, &at, 10);
	return (pages[1] - MIN(pages[1], pages[2])) * ((uint64_t)getpagesize() / 1024);
}

static int most_urgent_first(const void *left, const void *right)
{
	return COMPARE((*(struct member *const *)right)->urgency,
		       (*(struct member *const *)left)->urgency);
}

static bool drop_process(void *value, void *context)
{
	struct member *member = value;
	const struct roster *roster = context;

	if (roster->slices - member->seen_at < LINGERS)
		return false;
	member->service->processes--;
	free(member);
	return true;
}

static bool drop_service(void *value, void *context)
{
	struct service *service = value;

	if (context && (service->processes || service->values[DB_USAGE_OOM_KILLS]))
		return false;
	for (size_t i = 0; i < SERVICE_TEXTS; i++)
		free(service->texts[i]);
	for (size_t i = 0; i < DB_USAGE_COUNT; i++)
		free(service->meters[i]);
	free(service);
	return true;
}

void roster_weigh(struct roster *roster, size_t reads)
{
	scoped(vec_free) VEC(struct member *) living = { 0 };

	intmap_each(slot, &roster->processes) {
		struct member *member = slot->value;

		/* Signal 0 is never sent. It only asks whether the process exists. */
		if (member->seen_at + 1 < roster->slices ||
		    (kill((int)member->pid, 0) != 0 && errno == ESRCH))
			continue;
		member->seen_at = roster->slices;
		member->urgency++;
		vec_add(&living, member);
	}
	vec_sort(&living, most_urgent_first);
	for (size_t i = living.len; i-- > 0;) {
		struct member *member = living.at[i];

		member->service->pid = member->pid;
		/* Were new ones read only in their turn, their service would seem to grow. */
		if (!member->is_read || (i < reads && member->urgency >= STALE_AFTER)) {
			member->memory = read_memory(member->pid);
			member->is_read = true;
			member->urgency = 0;
		}
		member->service->values[DB_USAGE_MEMORY] += member->memory;
	}
	intmap_sweep(&roster->processes, drop_process, roster);
	intmap_sweep(&roster->services, drop_service, roster);
}

void roster_release(struct roster *roster)
{
	intmap_each(slot, &roster->processes)
		free(slot->value);
	intmap_sweep(&roster->services, drop_service, NULL);
	intmap_release(&roster->processes);
	intmap_release(&roster->services);
}
