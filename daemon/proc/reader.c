#include "daemon/proc/reader.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "daemon/threads/work_queue.h"
#include "libbase/clock.h"

/* The threads pause while finished readings hold more mappings than this. */
#define MAX_UNTAKEN_FILES 16384

struct readings {
	struct proc_reading **at;
	size_t len, cap;
};

struct proc_reader {
	struct work_queue *queue;
	int wakeup;
	size_t outstanding;

	pthread_mutex_t lock;
	pthread_cond_t taken;
	struct readings finished;
	size_t untaken_files;
	bool is_closing;
};

static void run(void *context, void *own, void *job)
{
	struct proc_reader *reader = context;
	struct proc_reading *reading = job;

	(void)own;
	pthread_mutex_lock(&reader->lock);
	while (reader->untaken_files > MAX_UNTAKEN_FILES && !reader->is_closing)
		pthread_cond_wait(&reader->taken, &reader->lock);
	bool is_wanted = !reader->is_closing;

	pthread_mutex_unlock(&reader->lock);
	if (is_wanted && reading->cgroups)
		cgroups_walk(reading->cgroups);
	else if (is_wanted)
		reading->exists = procfs_read_process(reading->process.pid, &reading->process);
	pthread_mutex_lock(&reader->lock);
	vec_add(&reader->finished, reading);
	reader->untaken_files += reading->process.files.len;
	if (reader->untaken_files > MAX_UNTAKEN_FILES || !work_queue_backlog(reader->queue))
		eventfd_write(reader->wakeup, 1);
	pthread_mutex_unlock(&reader->lock);
}

struct proc_reader *proc_reader_new(int wakeup)
{
	struct proc_reader *reader = ecalloc(1, sizeof(*reader));

	reader->wakeup = wakeup;
	pthread_mutex_init(&reader->lock, NULL);
	pthread_cond_init(&reader->taken, NULL);
	reader->queue = work_queue_new(&(struct work_queue_config){
		.context = reader, .run = run, .stall = 250 * MILLISECOND, .max_threads = 16 });
	return reader;
}

static struct proc_reading *new_reading(struct proc_reader *reader)
{
	reader->outstanding++;
	return ecalloc(1, sizeof(struct proc_reading));
}

void proc_reader_read(struct proc_reader *reader, uint32_t pid)
{
	struct proc_reading *reading = new_reading(reader);

	reading->process.pid = pid;
	work_queue_push_for(reader->queue, reading, (struct work_key){ .file = pid });
}

void proc_reader_walk(struct proc_reader *reader, const struct cgroups *cgroups)
{
	struct proc_reading *reading = new_reading(reader);

	reading->cgroups = ecalloc(1, sizeof(*reading->cgroups));
	cgroups_copy_hierarchy(reading->cgroups, cgroups);
	work_queue_push_for(reader->queue, reading, (struct work_key){ .file = UINT64_MAX });
}

size_t proc_reader_take(struct proc_reader *reader,
			void (*take)(void *context, struct proc_reading *reading), void *context)
{
	if (!reader->outstanding)
		return 0;
	pthread_mutex_lock(&reader->lock);
	struct readings finished = reader->finished;
	size_t count = finished.len;

	reader->finished = (struct readings){ 0 };
	reader->untaken_files = 0;
	pthread_cond_broadcast(&reader->taken);
	pthread_mutex_unlock(&reader->lock);
	reader->outstanding -= count;
	vec_each(reading, &finished) {
		if (take)
			take(context, *reading);
		if ((*reading)->cgroups)
			cgroups_release((*reading)->cgroups);
		free((*reading)->cgroups);
		procfs_process_release(&(*reading)->process);
		free(*reading);
	}
	vec_release(&finished);
	if (reader->queue)
		work_queue_kick(reader->queue);
	return count;
}

size_t proc_reader_outstanding(const struct proc_reader *reader)
{
	return reader->outstanding;
}

bool proc_reader_free(struct proc_reader *reader)
{
	if (!reader)
		return true;
	pthread_mutex_lock(&reader->lock);
	reader->is_closing = true;
	pthread_cond_broadcast(&reader->taken);
	pthread_mutex_unlock(&reader->lock);
	if (!work_queue_close(reader->queue))
		return false;
	reader->queue = NULL;
	proc_reader_take(reader, NULL, NULL);
	free(reader);
	return true;
}
