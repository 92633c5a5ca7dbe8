#include "daemon/images/copier.h"

#include "daemon/files/find_file.h"
#include "daemon/images/work_queue.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/images/copies.h"

/* Each holds descriptors. One that is turned away is asked for again as it gets hotter. */
#define MOST_WAITING 128
#define PATIENCE (2 * SECOND)
#define CLOSING_PATIENCE (20 * SECOND)

struct keeping {
	struct db_ledger *ledger;
	struct memo *memo;
	struct lane *lane;
	pthread_mutex_t lock;
	pthread_cond_t finished;
	struct intmap in_hand; /* by the hash of the id */
};

struct job {
	struct mapped_file *file;
	struct found_file found;
	char id[DB_ID_TEXT];
	struct image_facts facts; /* without segments */
};

static bool find_again(struct db_ledger *ledger, struct job *job)
{
	struct found_file *found = &job->found;
	scoped(fd_close) int path = locate_mapped_file(job->file, &found->st);
	char id[IMAGE_ID_TEXT];

	if (path < 0 || !db_ledger_has_room(ledger, job->id, (uint64_t)found->st.st_size))
		return false;
	found->fd = file_reopen(path);
	found->root = locate_root(job->file);
	return found->fd >= 0 && !failed(image_id_of_file(found->fd, id)) &&
	       text_after(job->id, id);
}

/* A user's binary could name someone else's private file. `binary` is all zeroes if not known. */
static bool may_name(const struct stat *binary, const struct stat *debug)
{
	return (debug->st_mode & S_IROTH) ||
	       (binary->st_size && (!binary->st_uid || binary->st_uid == debug->st_uid));
}

static bool keep_binary(struct db_ledger *ledger, struct job *job)
{
	struct found_file *found = &job->found;
	int db = db_ledger_space(ledger)->dir;
	bool exists = db_copy_exists(db, job->id, DB_COPY_BINARY);

	if (!exists && found->fd < 0 && !find_again(ledger, job))
		return false;
	bool is_public = found->fd >= 0 && file_is_public(found->fd);

	if (!exists)
		return db_copy_keep(ledger, job->id, DB_COPY_BINARY, found->fd, &found->st,
				    is_public);
	if (is_public)
		db_copy_share(db, job->id, DB_COPY_BINARY);
	return true;
}

/* Only the debug file that the image's id stands for is kept with it. */
static void keep(struct keeping *keeping, struct worker *worker, struct job *job)
{
	struct db_ledger *ledger = keeping->ledger;
	struct found_file *found = &job->found;
	char id[DB_ID_TEXT];

	if (!keep_binary(ledger, job) || (job->facts.flags & IMAGE_HAS_LINES) ||
	    db_copy_exists(db_ledger_space(ledger)->dir, job->id, DB_COPY_DEBUG))
		return;
	if (found->fd < 0 && job->id[DB_HASH_DIGITS]) /* for its owner, and the process's root */
		find_again(ledger, job);
	fd_close(&found->fd);
	found_file_seek_debug(found, worker, job->file->path, &job->facts);
	image_close(worker);
	memcpy(id, job->id, sizeof(id));
	if (found->debug >= 0 && may_name(&found->st, &found->debug_st) &&
	    !failed(found_file_complete_id(found, keeping->memo, id)) && streq(id, job->id))
		db_copy_keep(ledger, id, DB_COPY_DEBUG, found->debug, &found->debug_st,
			     file_is_public(found->debug));
}

/* Jobs for one content take turns, so that it claims its room once. Gives false if the one before
 * is stuck. */
static bool take_turn(struct keeping *keeping, uint64_t key)
{
	struct timespec deadline = ns_timespec(clock_monotonic() + CLOSING_PATIENCE);

	pthread_mutex_lock(&keeping->lock);
	while (intmap_get(&keeping->in_hand, key) &&
	       !pthread_cond_clockwait(&keeping->finished, &keeping->lock, CLOCK_MONOTONIC,
				       &deadline))
		continue;
	bool is_ours = !intmap_put(&keeping->in_hand, key, keeping);

	pthread_mutex_unlock(&keeping->lock);
	return is_ours;
}

static void run(void *context, void *worker, void *argument)
{
	struct keeping *keeping = context;
	struct job *job = argument;
	uint64_t key = hash_bytes(job->id, strlen(job->id));

	if (take_turn(keeping, key)) {
		keep(keeping, worker, job);
		pthread_mutex_lock(&keeping->lock);
		intmap_remove(&keeping->in_hand, key);
		pthread_cond_broadcast(&keeping->finished);
		pthread_mutex_unlock(&keeping->lock);
	}
	found_file_close(&job->found);
	mapped_file_unref(job->file);
	free(job);
}

static void stop_worker(void *worker)
{
	worker_stop(worker);
}

struct keeping *keeping_new(struct db_ledger *ledger, struct memo *memo)
{
	struct keeping *keeping = ecalloc(1, sizeof(*keeping));

	db_copies_close_unchecked(ledger);
	keeping->ledger = ledger;
	keeping->memo = memo;
	pthread_mutex_init(&keeping->lock, NULL);
	pthread_cond_init(&keeping->finished, NULL);
	keeping->lane = lane_new(&(struct lane_config){ .context = keeping,
							.run = run,
							.leave = stop_worker,
							.own_size = sizeof(struct worker),
							.stall = 50 * MILLISECOND,
							.most_threads = 4 });
	return keeping;
}

bool keeping_close(struct keeping *keeping)
{
	lane_await(keeping->lane, CLOSING_PATIENCE);
	if (!lane_close(keeping->lane))
		return false;
	intmap_release(&keeping->in_hand);
	free(keeping);
	return true;
}

void keeping_request(struct keeping *keeping, struct mapped_file *file, const struct learnt *learnt,
		     struct found_file *found)
{
	if (lane_backlog(keeping->lane) >= MOST_WAITING) {
		found_file_close(found);
		return;
	}
	struct job *job = ecalloc(1, sizeof(*job));

	*job = (struct job){ .file = mapped_file_ref(file),
			     .found = *found,
			     .facts = learnt->facts };
	*found = FOUND_NONE;
	memset(&job->facts.segments, 0, sizeof(job->facts.segments));
	memcpy(job->id, learnt->id, sizeof(job->id));
	lane_push(keeping->lane, job);
	lane_kick(keeping->lane);
}

bool keeping_await(struct keeping *keeping)
{
	return lane_await(keeping->lane, PATIENCE);
}
