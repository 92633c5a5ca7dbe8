#include "daemon/images/copier.h"

#include "daemon/files/find_file.h"
#include "daemon/threads/housekeeping.h"
#include "daemon/threads/work_queue.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"

/* Each waiting job holds descriptors. A file that is turned away is requested again as it gets more
 * samples. */
#define MAX_WAITING 128
#define WORKER_MEMORY (12 << 20) /* it reads only headers */
#define TIMEOUT (2 * SECOND)
#define CLOSING_TIMEOUT (20 * SECOND)

struct copier {
	struct db_copy_lru *copy_lru;
	struct id_cache *id_cache;
	struct work_queue *queue;
};

struct job {
	struct mapped_file *file;
	struct image_file found;
	char id[DB_ID_TEXT];
	struct image_facts facts; /* without segments */
};

static bool find_again(struct db_copy_lru *copy_lru, struct job *job)
{
	struct image_file *found = &job->found;
	scoped(fd_close) int path = find_mapped_file(job->file, &found->st);
	char id[IMAGE_ID_TEXT];

	if (path < 0 || !db_copy_lru_has_room(copy_lru, job->id, (uint64_t)found->st.st_size))
		return false;
	found->fd = file_reopen(path);
	found->root = find_process_root(job->file);
	return found->fd >= 0 && !failed(image_id_of_file(found->fd, id)) &&
	       text_after(job->id, id);
}

/* A user's binary could name someone else's private file. `st` is all zeroes if not known. */
static bool may_name(const struct image_file *found)
{
	const struct stat *binary = &found->st;

	return file_is_public(found->debug) ||
	       (binary->st_size && (!binary->st_uid || binary->st_uid == found->debug_st.st_uid));
}

static bool keep_binary(struct db_copy_lru *copy_lru, struct job *job)
{
	struct image_file *found = &job->found;
	int db = db_copy_lru_quota(copy_lru)->dir;

	if (db_copy_exists(db, job->id, DB_COPY_BINARY)) {
		db_copy_share(db, job->id, DB_COPY_BINARY, found->fd);
		return true;
	}
	return (found->fd >= 0 || find_again(copy_lru, job)) &&
	       db_copy_keep(copy_lru, job->id, DB_COPY_BINARY, found->fd, &found->st,
			    file_is_public(found->fd));
}

/* Only the debug file that the image's id stands for is kept with it. */
static void keep(struct copier *copier, struct worker *worker, struct job *job)
{
	struct db_copy_lru *copy_lru = copier->copy_lru;
	struct image_file *found = &job->found;
	char id[DB_ID_TEXT];

	if (!keep_binary(copy_lru, job) || (job->facts.flags & IMAGE_HAS_LINES) ||
	    db_copy_exists(db_copy_lru_quota(copy_lru)->dir, job->id, DB_COPY_DEBUG))
		return;
	if (found->fd < 0 && job->id[DB_HASH_DIGITS]) /* for its owner, and the process's root */
		find_again(copy_lru, job);
	fd_close(&found->fd);
	worker->memory = WORKER_MEMORY;
	image_file_seek_debug(found, worker, job->file->path, &job->facts);
	image_close(worker);
	memcpy(id, job->id, sizeof(id));
	if (found->debug >= 0 && may_name(found) &&
	    !failed(image_file_complete_id(found, copier->id_cache, id)) && streq(id, job->id))
		db_copy_keep(copy_lru, id, DB_COPY_DEBUG, found->debug, &found->debug_st,
			     file_is_public(found->debug));
}

static void run(void *context, void *worker, void *argument)
{
	struct copier *copier = context;
	struct job *job = argument;

	keep(copier, worker, job);
	image_file_close(&job->found);
	mapped_file_unref(job->file);
	free(job);
	/* A copy cannot wait, because its file may change. Other housekeeping makes up for it. */
	housekeeping_charge();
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
	return copier;
}

bool copier_close(struct copier *copier)
{
	work_queue_await(copier->queue, CLOSING_TIMEOUT);
	if (!work_queue_close(copier->queue))
		return false;
	free(copier);
	return true;
}

void copier_request(struct copier *copier, struct mapped_file *file, const struct image_info *info,
		    struct image_file *found)
{
	/* Jobs for the same image take turns, so that it claims its quota only once. */
	struct work_key key = { hash_bytes(info->id, strlen(info->id)), file->mapping.device };

	if (work_queue_backlog(copier->queue) >= MAX_WAITING ||
	    work_queue_is_hung(copier->queue, key, CLOSING_TIMEOUT)) {
		image_file_close(found);
		return;
	}
	struct job *job = ecalloc(1, sizeof(*job));

	*job = (struct job){ .file = mapped_file_ref(file), .found = *found, .facts = info->facts };
	*found = IMAGE_FILE_NONE;
	memset(&job->facts.segments, 0, sizeof(job->facts.segments));
	memcpy(job->id, info->id, sizeof(job->id));
	work_queue_push_for(copier->queue, job, key);
	work_queue_kick(copier->queue);
}

void copier_await(struct copier *copier)
{
	work_queue_await(copier->queue, TIMEOUT);
}
