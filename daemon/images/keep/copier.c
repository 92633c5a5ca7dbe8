#include "daemon/images/keep/copier.h"

#include "daemon/files/find_file.h"
#include "daemon/images/keep/companions.h"
#include "daemon/images/keep/module_file.h"
#include "daemon/threads/budget.h"
#include "daemon/threads/housekeeping.h"
#include "daemon/threads/work_queue.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"
#include "libimage/debugfile.h"

/* Each waiting job holds descriptors. A file that is turned away is requested again as it gets more
 * samples. */
#define MAX_WAITING 128
#define WORKER_MEMORY (12 << 20) /* it reads only headers */
#define LEAST_FOR_LINES (UINT64_C(28) << 20)
#define MOST_FOR_LINES (UINT64_C(128) << 20)
#define TIMEOUT (2 * SECOND)
#define CLOSING_TIMEOUT (20 * SECOND)

struct copier {
	struct db_copy_lru *copy_lru;
	struct id_cache *id_cache;
	struct work_queue *queue;
	struct work_queue *sources; /* whose jobs take longer, and must not hold up a copy */
};

struct job {
	struct mapped_file *file;
	struct image_file found;
	char id[DB_ID_TEXT];
	struct image_facts facts; /* without segments */
	uint64_t *addresses;	  /* whose sources are wanted */
	size_t count;
};

static bool find_again(struct copier *copier, struct job *job)
{
	struct image_file *found = &job->found;
	scoped(fd_close) int path = find_mapped_file(job->file, &found->st);
	char id[IMAGE_ID_TEXT];

	if (path < 0 || !db_copy_lru_has_room(copier->copy_lru, job->id,
					      job->count ? 1 : (uint64_t)found->st.st_size))
		return false;
	found->fd = file_reopen(path);
	found->root = find_process_root(job->file);
	return found->fd >= 0 &&
	       !failed(id_cache_id_of_file(copier->id_cache, found->fd, &found->st, id)) &&
	       text_after(job->id, id);
}

/* A user's binary could name someone else's private file. `st` is all zeroes if not known. */
static bool may_name(const struct image_file *found)
{
	const struct stat *binary = &found->st;

	return file_is_public(found->debug) ||
	       (binary->st_size && (!binary->st_uid || binary->st_uid == found->debug_st.st_uid));
}

static bool keep_binary(struct copier *copier, struct job *job)
{
	struct db_copy_lru *copy_lru = copier->copy_lru;
	struct image_file *found = &job->found;
	int db = db_copy_lru_quota(copy_lru)->dir;

	if (db_copy_exists(db, job->id, DB_COPY_BINARY)) {
		db_copy_share(db, job->id, DB_COPY_BINARY, found->fd);
		return true;
	}
	return (found->fd >= 0 || find_again(copier, job)) &&
	       db_copy_keep(copy_lru, job->id, DB_COPY_BINARY, found->fd, &found->st,
			    file_is_public(found->fd));
}

/* Has the worker hold the debug file. Only the one that the image's id stands for will do. */
static bool attach_debug(struct copier *copier, struct worker *worker, struct job *job)
{
	struct image_file *found = &job->found;
	char id[DB_ID_TEXT];

	image_file_seek_debug(found, worker, job->file->path, &job->facts);
	memcpy(id, job->id, sizeof(id));
	return found->debug >= 0 && may_name(found) &&
	       !failed(image_file_complete_id(found, copier->id_cache, id)) && streq(id, job->id);
}

static void keep_companions(struct copier *copier, struct worker *worker, struct job *job,
			    int dwarf)
{
	scoped(fd_close) int root = find_process_root(job->file);

	companions_keep(&(struct companions){ copier->copy_lru, worker, job->id, job->file->path,
					      root, dwarf, job->found.st },
			job->addresses, job->count);
}

static void keep(struct copier *copier, struct worker *worker, struct job *job)
{
	struct image_file *found = &job->found;
	uint32_t flags;

	if (!keep_binary(copier, job) || (job->facts.flags & IMAGE_HAS_LINES) ||
	    db_copy_exists(db_copy_lru_quota(copier->copy_lru)->dir, job->id, DB_COPY_DEBUG))
		return;
	if (found->fd < 0 && job->id[DB_HASH_DIGITS]) /* for its owner, and the process's root */
		find_again(copier, job);
	fd_close(&found->fd);
	if (!attach_debug(copier, worker, job) ||
	    !db_copy_keep(copier->copy_lru, job->id, DB_COPY_DEBUG, found->debug, &found->debug_st,
			  file_is_public(found->debug)) ||
	    job->id[DB_HASH_DIGITS])
		return;
	/* The system's debug files have no sources beside them, but may share a dwz file. */
	found->st.st_uid = geteuid();
	if (!failed(debug_file_offer(worker, found->debug, job->facts.build_id,
				     job->facts.debuglink_crc, &flags)))
		keep_companions(copier, worker, job, found->debug);
}

static void end_job(struct worker *worker, struct job *job)
{
	image_close(worker);
	image_file_close(&job->found);
	mapped_file_unref(job->file);
	free(job->addresses);
	free(job);
	/* A copy cannot wait, because its file may change. Other housekeeping makes up for it. */
	housekeeping_charge();
}

static void run(void *context, void *own, void *argument)
{
	struct copier *copier = context;
	struct worker *worker = own;
	struct job *job = argument;

	worker->memory = WORKER_MEMORY;
	keep(copier, worker, job);
	end_job(worker, job);
}

static void run_for_sources(void *context, void *own, void *argument)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	struct copier *copier = context;
	struct worker *worker = own;
	struct job *job = argument;
	struct image_file *found = &job->found;

	bool is_module = job->file->kind == DB_IMAGE_MODULE;
	bool is_found = is_module || find_again(copier, job);
	uint64_t memory = worker->memory =
		is_found ? budget_borrow(LEAST_FOR_LINES,
					 MIN(MAX(budget_limit(BUDGET_WORKERS) / 4, LEAST_FOR_LINES),
					     MOST_FOR_LINES),
					 TIMEOUT)
			 : 0;

	if (memory && is_module)
		module_file_keep(copier->copy_lru, worker, job->id, job->file->path,
				 job->facts.build_id);
	else if (memory && !failed(image_open(worker, found->fd, &facts)) &&
		 ((facts.flags & IMAGE_HAS_LINES) || attach_debug(copier, worker, job)))
		keep_companions(copier, worker, job, found->debug >= 0 ? found->debug : found->fd);
	end_job(worker, job);
	budget_return(memory);
}

static void stop_worker(void *worker)
{
	worker_stop(worker);
}

struct copier *copier_new(struct db_copy_lru *copy_lru, struct id_cache *id_cache)
{
	struct copier *copier = ecalloc(1, sizeof(*copier));

	db_copies_close_unchecked(copy_lru);
	copier->copy_lru = copy_lru;
	copier->id_cache = id_cache;
	copier->queue =
		work_queue_new(&(struct work_queue_config){ .context = copier,
							    .run = run,
							    .leave = stop_worker,
							    .own_size = sizeof(struct worker),
							    .stall = 50 * MILLISECOND,
							    .max_threads = 12,
							    .max_per_device = 4 });
	copier->sources =
		work_queue_new(&(struct work_queue_config){ .context = copier,
							    .run = run_for_sources,
							    .leave = stop_worker,
							    .own_size = sizeof(struct worker),
							    .stall = MINUTE,
							    .max_threads = 2,
							    .max_per_device = 1 });
	return copier;
}

bool copier_close(struct copier *copier)
{
	work_queue_await(copier->queue, CLOSING_TIMEOUT);
	work_queue_await(copier->sources, CLOSING_TIMEOUT);
	if (!work_queue_close(copier->queue) || !work_queue_close(copier->sources))
		return false;
	free(copier);
	return true;
}

/* Takes over the job. Those for one image take turns, so that it claims its quota only once. */
static void push(struct work_queue *queue, struct job job, const char *id)
{
	struct work_key key = { hash_text(id), job.file->mapping.device };

	if (work_queue_backlog(queue) >= MAX_WAITING ||
	    work_queue_is_hung(queue, key, CLOSING_TIMEOUT)) {
		image_file_close(&job.found);
		free(job.addresses);
		return;
	}
	mapped_file_ref(job.file);
	memset(&job.facts.segments, 0, sizeof(job.facts.segments));
	memcpy(job.id, id, sizeof(job.id));
	work_queue_push_for(queue, memcpy(ecalloc(1, sizeof(job)), &job, sizeof(job)), key);
	work_queue_kick(queue);
}

void copier_request(struct copier *copier, struct mapped_file *file, const char *id,
		    const struct image_facts *facts, struct image_file *found)
{
	/* A module's file may have to be unpacked, and stays in place. */
	push(file->kind == DB_IMAGE_MODULE ? copier->sources : copier->queue,
	     (struct job){ .file = file, .found = *found, .facts = *facts }, id);
	*found = IMAGE_FILE_NONE;
}

void copier_request_sources(struct copier *copier, struct mapped_file *file, const char *id,
			    const struct image_facts *facts, uint64_t *addresses, size_t count)
{
	push(copier->sources, (struct job){ file, IMAGE_FILE_NONE, "", *facts, addresses, count },
	     id);
}

void copier_await(struct copier *copier)
{
	work_queue_await(copier->queue, TIMEOUT);
	work_queue_await(copier->sources, TIMEOUT);
}
