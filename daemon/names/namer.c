#include "daemon/names/namer.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>

#include "daemon/names/containers.h"
#include "daemon/names/programs.h"
#include "daemon/threads/work_queue.h"
#include "libbase/clock.h"
#include "libbase/text/text.h"

#define MAX_MEMORY (4 << 20)	/* past this, new containers and processes go without these names */
#define FOR_PROCESSES (3 << 20) /* the rest is kept for containers */
#define MAX_LAUNCHES 4		/* of one pid */
#define WAIT SECOND
#define KEEP_UNUSED MINUTE
#define CONTAINER_LIFE MINUTE /* it may be renamed */
#define LINK_LIFE MINUTE
#define FIRST_RETRY (100 * MILLISECOND)
#define TITLE_LIFE SECOND

/* What is known of one cgroup, or of one exec of a process. */
struct entry {
	struct entry *older;  /* of the same pid */
	struct launch launch; /* all zeroes for a cgroup */
	int64_t used_at, due_at;
	uint64_t link_key; /* of a process: its executable, name and cgroup */
	unsigned lookups;
	bool is_queued; /* a job points to it, so it must stay */
	char *container, *pod, *namespace, *link, *title;
	char path[]; /* of the cgroup or the executable */
};

struct namer {
	/* Any user's program can hang its lookup, so the containers have a queue of their own. */
	struct work_queue *for_containers, *for_processes;

	pthread_mutex_t lock;
	struct intmap cgroups;	 /* by the hash of their path */
	struct intmap processes; /* by pid */
	/* By link_key: the links beside executables, or that there is none. So a short program that
	 * starts again and again costs no lookup. */
	struct intmap links;
	size_t memory;
	char *container_dirs;
	bool reads_memory, reads_titles;
	int64_t cutoff; /* for a sweep */
};

static size_t size_of(const char *text)
{
	return text ? strlen(text) + 1 : 0;
}

/* Call with the lock held, as all below that take an entry. */
static void set_name(struct namer *namer, char **name, const char *text)
{
	namer->memory += size_of(text) - size_of(*name);
	free(*name);
	*name = text ? estrdup(text) : NULL;
}

static struct entry *entry_new(struct namer *namer, const char *path, size_t limit)
{
	size_t size = sizeof(struct entry) + size_of(path);

	if (namer->memory + size > limit)
		return NULL;
	struct entry *entry = ecalloc(1, size);

	namer->memory += size;
	memcpy(entry->path, path, size_of(path));
	return entry;
}

/* Frees the entry, with the older ones. */
static void entry_free(struct namer *namer, struct entry *entry)
{
	for (struct entry *older; entry; entry = older) {
		char **names[] = { &entry->container, &entry->pod, &entry->namespace, &entry->link,
				   &entry->title };

		for (size_t i = 0; i < ARRAY_LEN(names); i++)
			set_name(namer, names[i], NULL);
		namer->memory -= sizeof(*entry) + size_of(entry->path);
		older = entry->older;
		free(entry);
	}
}

static bool is_in_use(const struct entry *entry)
{
	return entry && (entry->is_queued || is_in_use(entry->older));
}

static void remember_link(struct namer *namer, const struct entry *process)
{
	size_t directory = (size_t)(path_base(process->path) - process->path);
	struct entry *known = intmap_get(&namer->links, process->link_key);
	bool is_beside = process->link && strncmp(process->link, process->path, directory) == 0 &&
			 streq(process->link + directory, process->launch.name);

	if (!known && (known = entry_new(namer, "", FOR_PROCESSES)))
		intmap_put(&namer->links, process->link_key, known);
	if (!known)
		return;
	set_name(namer, &known->link, is_beside ? process->link : NULL);
	known->used_at = process->used_at;
}

static void recall_link(struct namer *namer, struct entry *process, const char *cgroup, int64_t now)
{
	const char *texts[] = { process->path, process->launch.name, cgroup ?: "" };

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		process->link_key = hash_word(process->link_key, hash_text(texts[i]));
	const struct entry *known = intmap_get(&namer->links, process->link_key);

	if (!known || now - known->used_at >= LINK_LIFE)
		return;
	/* Any other path is known only to the process. Signal 0 asks whether that still exists. */
	if (!known->link && (kill((int)process->launch.pid, 0) == 0 || errno != ESRCH))
		return;
	set_name(namer, &process->link, known->link);
	process->lookups = 1;
}

/* These two drop the lock while they look. A failure leaves the names as they were, because the
 * last samples may come after the container or process has gone. */
static void look_up_container(struct namer *namer, struct entry *entry)
{
	scoped(free_pointer) char *dirs = estrdup(namer->container_dirs ?: "");
	struct container_names found;

	pthread_mutex_unlock(&namer->lock);
	bool is_found = container_look_up(entry->path, dirs, &found);

	pthread_mutex_lock(&namer->lock);
	if (!is_found)
		return;
	set_name(namer, &entry->container, found.container);
	set_name(namer, &entry->pod, found.pod);
	set_name(namer, &entry->namespace, found.namespace);
	entry->due_at = entry->used_at + CONTAINER_LIFE;
}

static void look_up_process(struct namer *namer, struct entry *entry)
{
	const struct launch *launch = &entry->launch;
	bool wants_link = entry->lookups == 1 && !is_named_after(launch->name, entry->path);
	bool reads_memory = namer->reads_memory;
	bool reads_titles = namer->reads_titles;

	pthread_mutex_unlock(&namer->lock);
	scoped(free_pointer) char *title = reads_titles ? launch_read_title(launch) : NULL;
	bool had_root = false;
	scoped(free_pointer) char *link =
		wants_link ? launch_find_link(launch, reads_memory, &had_root) : NULL;

	pthread_mutex_lock(&namer->lock);
	if (title)
		set_name(namer, &entry->title, title);
	if (!link && !had_root)
		return;
	set_name(namer, &entry->link, link);
	remember_link(namer, entry);
}

static void run(void *context, void *own, void *job)
{
	struct namer *namer = context;
	struct entry *entry = job;

	(void)own;
	pthread_mutex_lock(&namer->lock);
	if (entry->launch.pid)
		look_up_process(namer, entry);
	else
		look_up_container(namer, entry);
	entry->is_queued = false;
	pthread_mutex_unlock(&namer->lock);
}

struct namer *namer_new(void)
{
	struct namer *namer = ecalloc(1, sizeof(*namer));

	pthread_mutex_init(&namer->lock, NULL);
	const struct work_queue_config config = {
		.context = namer, .run = run, .stall = 250 * MILLISECOND, .max_threads = 4
	};

	namer->for_containers = work_queue_new(&config);
	namer->for_processes = work_queue_new(&config);
	return namer;
}

void namer_configure(struct namer *namer, const struct namer_config *config)
{
	pthread_mutex_lock(&namer->lock);
	set_name(namer, &namer->container_dirs, config->container_dirs);
	namer->reads_memory = config->reads_memory;
	namer->reads_titles = config->reads_titles;
	pthread_mutex_unlock(&namer->lock);
}

static void ask_if_due(struct namer *namer, struct entry *entry, int64_t now, int64_t next)
{
	if (entry->is_queued || (entry->lookups && now < entry->due_at))
		return;
	entry->is_queued = true;
	entry->lookups++;
	entry->due_at = next;
	struct work_queue *queue = entry->launch.pid ? namer->for_processes : namer->for_containers;

	/* All the workers of one program take one thread. */
	work_queue_push_for(queue, entry, (struct work_key){ .file = hash_text(entry->path) });
	work_queue_kick(queue);
}

static void notice_cgroup(struct namer *namer, const char *cgroup, int64_t now)
{
	struct entry *entry = intmap_get(&namer->cgroups, hash_text(cgroup));

	if (!entry && (entry = entry_new(namer, cgroup, MAX_MEMORY)))
		intmap_put(&namer->cgroups, hash_text(cgroup), entry);
	if (!entry)
		return;
	entry->used_at = MAX(entry->used_at, now);
	/* A runtime may write its files just after it has started the container. */
	ask_if_due(namer, entry, now, now + (FIRST_RETRY << MIN(entry->lookups, 10)));
}

static struct entry *add_launch(struct namer *namer, const struct process *process,
				struct entry *older)
{
	struct entry *last = older;

	for (int kept = 2; last && kept < MAX_LAUNCHES; kept++)
		last = last->older;
	if (last && is_in_use(last->older))
		return NULL;
	if (last)
		entry_free(namer, TAKE(last->older));
	struct entry *entry = entry_new(namer, process->app, FOR_PROCESSES);

	if (!entry)
		return NULL;
	entry->older = older;
	entry->launch = (struct launch){ process->pid, *process->ancestors, process->born_at,
					 entry->path, "" };
	memcpy(entry->launch.name, process->first_name, COMM_SIZE);
	intmap_put(&namer->processes, process->pid, entry);
	return entry;
}

static void notice_process(struct namer *namer, const struct process *process, const char *cgroup,
			   int64_t now)
{
	struct entry *entry = intmap_get(&namer->processes, process->pid);
	bool has_question =
		namer->reads_titles || !is_named_after(process->first_name, process->app);

	if (!entry && !has_question)
		return;
	/* Even without a question, a new entry must hide that of the pid's earlier program. */
	if (!entry || entry->launch.born_at != process->born_at ||
	    !streq(entry->path, process->app) || !streq(entry->launch.name, process->first_name))
		entry = add_launch(namer, process, entry);
	if (!entry)
		return;
	entry->used_at = MAX(entry->used_at, now);
	if (has_question && !entry->link_key)
		recall_link(namer, entry, cgroup, now);
	if (has_question && (namer->reads_titles || !entry->lookups))
		ask_if_due(namer, entry, now, now + TITLE_LIFE);
}

void namer_notice(struct namer *namer, const struct process *process, const char *cgroup,
		  int64_t now)
{
	pthread_mutex_lock(&namer->lock);
	if (cgroup && cgroup_may_be_container(cgroup))
		notice_cgroup(namer, cgroup, now);
	if (process->pid && process->app && *process->app == '/')
		notice_process(namer, process, cgroup, now);
	pthread_mutex_unlock(&namer->lock);
}

/* One pid may run one file under several names in a slice, as BusyBox does. The thread's name tells
 * those apart, and otherwise the latest counts. */
static struct entry *launch_of(const struct namer *namer, uint32_t pid, const char *executable,
			       const char *comm)
{
	struct entry *latest = NULL;

	for (struct entry *at = intmap_get(&namer->processes, pid); at; at = at->older) {
		if (streq(at->path, executable) && streq(at->launch.name, comm))
			return at;
		if (!latest && streq(at->path, executable))
			latest = at;
	}
	return latest;
}

static void fill_in(struct namer *namer, struct db_tables *tables, struct db_context *context,
		    int64_t now)
{
	const char *cgroup = db_text(tables, context->cgroup);
	const char *executable = db_text(tables, context->app);
	const char *comm = db_text(tables, context->comm);
	struct entry *entry = intmap_get(&namer->cgroups, hash_text(cgroup));

	if (entry && streq(entry->path, cgroup)) {
		entry->used_at = MAX(entry->used_at, now);
		context->container = strpool_add(&tables->strings, entry->container);
		context->pod = strpool_add(&tables->strings, entry->pod);
		context->namespace = strpool_add(&tables->strings, entry->namespace);
	}
	entry = context->pid ? launch_of(namer, context->pid - 1, executable, comm) : NULL;
	if (!entry)
		return;
	entry->used_at = MAX(entry->used_at, now);
	if (tables->setups.at->flags & DB_HAS_TITLES)
		context->title = strpool_add(&tables->strings, entry->title);
	if (entry->link && !is_named_after(comm, executable)) {
		context->executable = context->app;
		context->app = strpool_add(&tables->strings, entry->link);
	}
}

static bool drop_if_unused(void *value, void *context)
{
	struct namer *namer = context;
	struct entry *entry = value;

	if (entry->used_at >= namer->cutoff || is_in_use(entry))
		return false;
	entry_free(namer, entry);
	return true;
}

static void sweep(struct namer *namer, int64_t cutoff)
{
	namer->cutoff = cutoff;
	intmap_sweep(&namer->cgroups, drop_if_unused, namer);
	intmap_sweep(&namer->processes, drop_if_unused, namer);
	intmap_sweep(&namer->links, drop_if_unused, namer);
}

void namer_apply(struct namer *namer, struct db_tables *tables)
{
	const struct db_slice *slice = tables->slices.at;

	work_queue_await(namer->for_containers, WAIT);
	work_queue_await(namer->for_processes, WAIT);
	/* The lock is dropped for each, because the main thread must not wait long for it. */
	vec_each(context, &tables->contexts) {
		pthread_mutex_lock(&namer->lock);
		fill_in(namer, tables, context, slice->monotonic + slice->covered);
		pthread_mutex_unlock(&namer->lock);
	}
	pthread_mutex_lock(&namer->lock);
	sweep(namer, slice->monotonic - KEEP_UNUSED);
	pthread_mutex_unlock(&namer->lock);
}

bool namer_free(struct namer *namer)
{
	if (!namer)
		return true;
	bool is_closed = work_queue_close(namer->for_containers);

	if (!work_queue_close(namer->for_processes) || !is_closed)
		return false;
	sweep(namer, INT64_MAX);
	intmap_release(&namer->cgroups);
	intmap_release(&namer->processes);
	intmap_release(&namer->links);
	free(namer->container_dirs);
	free(namer);
	return true;
}
