#include "daemon/runtimes/registry.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/eventfd.h>

#include "daemon/proc/memory.h"
#include "daemon/runtimes/layouts/hotspot.h"
#include "daemon/threads/work_queue.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/image.h"

#define SMALLEST_INTERPRETER (512 << 10)
#define MAX_WAITING 256 /* each holds a descriptor */
#define MAX_INODES 16384
#define WORKER_MEMORY (16 << 20)
#define FIRST_HINT_DELAY (100 * MILLISECOND)
#define MAX_HINT_DOUBLINGS 9

/* A file while it is examined. The first of an interpreter's files stays as its entry. */
struct entry {
	uint64_t key, inode;
	int fd;
	uid_t owner;
	/* For a JVM's layout: the process to learn it from, and where that has the library. */
	uint32_t pid;
	uint64_t bias;
	int64_t seen_at, next_learning_at;
	bool was_noted;
	struct runtime runtime;
};

struct runtime_registry {
	struct walker *walker;
	int wakeup;
	struct work_queue *queue;
	_Atomic uint32_t languages;
	char *problem;
	struct intmap by_key;
	struct intmap by_inode; /* containers have copies of the same file */
	uint32_t generation;	/* it changes when there are new files */
	bool has_news;

	pthread_mutex_t lock;
	VEC(struct entry *) found;
};

static uint64_t inode_key(const struct mapping *mapping)
{
	return hash_word(hash_word(hash_seed, mapping->device), mapping->inode);
}

static bool examine_file(struct worker *worker, struct entry *entry)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	struct interpreter found;

	worker->memory = WORKER_MEMORY;
	bool is_interpreter = !failed(image_open(worker, entry->fd, &facts)) &&
			      !failed(image_interpreter(worker, &found)) && found.flags;

	image_close(worker);
	fd_close(&entry->fd);
	if (is_interpreter)
		runtime_describe(&found, &entry->runtime);
	return is_interpreter;
}

static bool read_process(void *entry, uint64_t address, void *to, size_t size)
{
	return memory_read(((struct entry *)entry)->pid, address, to, size);
}

static bool examine_jvm(struct entry *entry)
{
	struct runtime *runtime = &entry->runtime;
	const char *problem = hotspot_learn(read_process, entry, entry->bias, &runtime->table);

	snprintf(runtime->problem, sizeof(runtime->problem), "%s", problem ?: "");
	return problem;
}

static void examine(void *context, void *worker, void *job)
{
	struct runtime_registry *registry = context;
	struct entry *entry = job;

	if (!(entry->pid ? examine_jvm(entry) : examine_file(worker, entry))) {
		free(entry);
		return;
	}
	pthread_mutex_lock(&registry->lock);
	vec_add(&registry->found, entry);
	pthread_mutex_unlock(&registry->lock);
	eventfd_write(registry->wakeup, 1);
}

static void stop_worker(void *worker)
{
	worker_stop(worker);
}

struct runtime_registry *registry_new(struct walker *walker, int wakeup)
{
	struct runtime_registry *registry = ecalloc(1, sizeof(*registry));

	registry->walker = walker;
	registry->wakeup = wakeup;
	pthread_mutex_init(&registry->lock, NULL);
	registry->queue =
		work_queue_new(&(struct work_queue_config){ .context = registry,
							    .run = examine,
							    .leave = stop_worker,
							    .own_size = sizeof(struct worker),
							    .stall = SECOND,
							    .max_threads = 4,
							    .max_per_device = 2 });
	return registry;
}

bool registry_free(struct runtime_registry *registry)
{
	if (!registry)
		return true;
	if (!work_queue_close(registry->queue))
		return false;
	vec_each(entry, &registry->found)
		free(*entry);
	intmap_each(slot, &registry->by_key)
		free(slot->value);
	vec_release(&registry->found);
	intmap_release(&registry->by_key);
	intmap_release(&registry->by_inode);
	free(registry->problem);
	free(registry);
	return true;
}

void registry_examine(struct runtime_registry *registry, int fd, const struct stat *st,
		      const struct mapping *mapping)
{
	struct work_key key = { inode_key(mapping), mapping->device };

	if (!registry->languages || st->st_size < SMALLEST_INTERPRETER ||
	    work_queue_backlog(registry->queue) >= MAX_WAITING ||
	    work_queue_is_hung(registry->queue, key, 30 * SECOND))
		return;
	struct entry *entry = ecalloc(1, sizeof(*entry));

	entry->key = runtime_key((uint64_t)st->st_size, (uint64_t)st->st_mtime);
	entry->inode = key.file;
	entry->owner = st->st_uid;
	entry->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	work_queue_push_for(registry->queue, entry, key);
	work_queue_kick(registry->queue);
}

static const char *problem_of(const struct runtime_registry *registry,
			      const struct runtime *runtime)
{
	if (!(registry->languages >> runtime->table.language & 1))
		return "--runtimes leaves it out";
	return *runtime->problem ? runtime->problem : registry->problem;
}

static void tell_walker(struct runtime_registry *registry)
{
	uint32_t languages = 0;

	intmap_each(slot, &registry->by_key) {
		const struct runtime *runtime = &((struct entry *)slot->value)->runtime;

		if (*runtime->problem)
			continue;
		languages |= 1U << runtime->table.language;
		walker_set_runtime(registry->walker, slot->key, &runtime->table);
	}
	walker_enable(registry->walker, languages & registry->languages);
	registry->generation++;
	registry->has_news = true;
}

void registry_configure(struct runtime_registry *registry, uint32_t languages, const char *problem)
{
	registry->languages = languages;
	free(registry->problem);
	registry->problem = problem ? estrdup(problem) : NULL;
	tell_walker(registry);
}

static bool is_same(void *value, void *other)
{
	return value == other;
}

static void forget_oldest(struct runtime_registry *registry)
{
	struct entry *oldest = NULL;

	intmap_each(slot, &registry->by_key) {
		struct entry *entry = slot->value;

		if (!oldest || entry->seen_at < oldest->seen_at)
			oldest = entry;
	}
	if (!oldest)
		return;
	walker_set_runtime(registry->walker, oldest->key, NULL);
	intmap_sweep(&registry->by_inode, is_same, oldest);
	free(intmap_remove(&registry->by_key, oldest->key));
}

static bool is_walked_alike(const struct runtime_table *a, const struct runtime_table *b)
{
	size_t size = offsetof(struct runtime_table, layout) + sizeof(a->layout); /* no padding */

	return memcmp((const char *)a, (const char *)b, size) == 0;
}

/* Takes over `fresh`. */
static void add(struct runtime_registry *registry, struct entry *fresh)
{
	struct entry *entry = intmap_get(&registry->by_key, fresh->key);

	if (!entry && registry->by_key.len >= MAX_RUNTIMES)
		forget_oldest(registry);
	if (!entry)
		intmap_put(&registry->by_key, fresh->key, entry = fresh);
	/* Root's table wins, because anyone can give a file the size and time of root's. */
	if (entry->owner && !fresh->owner) {
		entry->owner = 0;
		entry->runtime = fresh->runtime;
	}
	if (registry->by_inode.len >= MAX_INODES)
		intmap_release(&registry->by_inode);
	if (!fresh->pid && is_walked_alike(&entry->runtime.table, &fresh->runtime.table))
		intmap_put(&registry->by_inode, fresh->inode, entry);
	entry->seen_at = clock_monotonic();
	if (entry != fresh)
		free(fresh);
}

/* Returns the entry of the process's first interpreter, or NULL. The address is that of the
 * earliest code in its file, since a later part may be mapped a second time. */
static struct entry *entry_of(const struct runtime_registry *registry, struct process *process,
			      uint64_t *address)
{
	struct entry *first = NULL;
	uint64_t earliest = 0;

	address_space_each(region, &process->space) {
		struct entry *entry =
			intmap_get(&registry->by_inode, inode_key(&region->file->mapping));
		uint64_t offset = region_offset(region, region->start);

		if (!entry || (first && (entry != first || offset >= earliest)))
			continue;
		first = entry;
		earliest = offset;
		*address = region->start;
	}
	return first;
}

void registry_hint(struct runtime_registry *registry, struct process *process, int64_t now)
{
	uint64_t address = 0;

	if (process->hint_generation != registry->generation)
		process->hints = 0;
	if (!registry->by_key.len || (process->hints && now < process->next_hint))
		return;
	process->hint_generation = registry->generation;
	process->next_hint = now + (FIRST_HINT_DELAY << MIN(process->hints, MAX_HINT_DOUBLINGS));
	process->hints++;
	const struct entry *entry = entry_of(registry, process, &address);

	if (entry && !*entry->runtime.problem)
		walker_hint(registry->walker, process->pid, address);
}

void registry_publish(struct runtime_registry *registry, const struct processes *all)
{
	int64_t now = clock_monotonic();

	pthread_mutex_lock(&registry->lock);
	bool has_found = registry->found.len;

	while (registry->found.len)
		add(registry, registry->found.at[--registry->found.len]);
	pthread_mutex_unlock(&registry->lock);
	if (!has_found)
		return;
	tell_walker(registry);
	intmap_each(slot, &all->by_pid) {
		struct process *process = slot->value;

		if (process->sampled_at)
			registry_hint(registry, process, now);
	}
}

void registry_await(struct runtime_registry *registry)
{
	work_queue_await(registry->queue, 2 * SECOND);
}

void registry_take_notes(struct runtime_registry *registry, struct texts *notes)
{
	if (!registry->has_news)
		return;
	registry->has_news = false;
	intmap_each(slot, &registry->by_key) {
		struct entry *entry = slot->value;
		const struct runtime *runtime = &entry->runtime;
		const char *problem = problem_of(registry, runtime);

		if (!problem || entry->was_noted ||
		    !(registry->languages >> runtime->table.language & 1))
			continue;
		entry->was_noted = true;
		texts_add(notes, "only native frames for %s %s: %s",
			  language_names[runtime->table.language], runtime->version, problem);
	}
}

/* Has a JVM's layout read from this process, for all that its user runs from the same file. */
static void learn(struct runtime_registry *registry, struct entry *library, uint32_t pid,
		  const struct language_stack *stack)
{
	uint64_t key = runtime_key_for_user(library->key, stack->uid, hash_seed);
	struct work_key user = { .device = ~(uint64_t)stack->uid, .file = key };
	int64_t now = clock_monotonic();

	if (intmap_get(&registry->by_key, key) || now < library->next_learning_at ||
	    work_queue_is_hung(registry->queue, user, SECOND))
		return;
	struct entry *entry = ecalloc(1, sizeof(*entry));

	library->next_learning_at = now + FIRST_HINT_DELAY;
	*entry = (struct entry){ .key = key,
				 .fd = -1,
				 .owner = stack->uid,
				 .pid = pid,
				 .bias = stack->bias,
				 .runtime = library->runtime };
	work_queue_push_for(registry->queue, entry, user);
	work_queue_kick(registry->queue);
}

const struct runtime *registry_find(struct runtime_registry *registry,
				    const struct process *process,
				    const struct language_stack *stack)
{
	struct entry *entry = intmap_get(&registry->by_key, stack->runtime);

	if (!entry)
		return NULL;
	if (entry->owner && entry->owner != stack->uid) {
		const struct region *region = address_space_peek(
			&process->space, stack->bias + entry->runtime.table.text_address);

		if (!region ||
		    intmap_get(&registry->by_inode, inode_key(&region->file->mapping)) != entry)
			return NULL;
	}
	entry->seen_at = INT64_MAX; /* one that has had frames is forgotten last */
	if (entry->runtime.table.language != LANGUAGE_JAVA || entry->pid)
		return &entry->runtime;
	learn(registry, entry, process->pid, stack);
	return NULL;
}

static int by_name(const void *left, const void *right)
{
	const struct runtime_status *a = left;
	const struct runtime_status *b = right;

	return strcmp(a->name, b->name) ?: strverscmp(a->version, b->version) ?: strcmp(a->problem ?: "", b->problem ?: "");
}

static struct runtime_status *status_of(const struct runtime_registry *registry,
					const struct entry *entry, struct runtime_statuses *all)
{
	const struct runtime *runtime = &entry->runtime;
	struct runtime_status wanted = { language_names[runtime->table.language], runtime->version,
					 problem_of(registry, runtime), 0 };

	vec_each(status, all) {
		if (by_name(status, &wanted) == 0)
			return status;
	}
	return vec_add(all, wanted);
}

void registry_list(const struct runtime_registry *registry, const struct processes *all,
		   struct runtime_statuses *out)
{
	uint64_t address;

	intmap_each(slot, &registry->by_key)
		status_of(registry, slot->value, out);
	intmap_each(slot, &all->by_pid) {
		struct process *process = slot->value;
		const struct entry *entry = out->len && process->running && process->sampled_at
						    ? entry_of(registry, process, &address)
						    : NULL;

		if (entry)
			status_of(registry, entry, out)->processes++;
	}
	vec_sort(out, by_name);
}
