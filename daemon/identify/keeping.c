#include "daemon/identify/keeping.h"

#include "daemon/identify/lane.h"
#include "daemon/identify/locate.h"
#include "libbase/clock.h"
#include "libbase/file.h"
#include "libdb/copies.h"

/* Each holds descriptors. One that is turned away is asked for again as it gets hotter. */
#define MOST_WAITING 128
#define PATIENCE (2 * SECOND)
#define CLOSING_PATIENCE (20 * SECOND)

struct keeping {
	struct db_ledger *ledger;
	struct lane *lane;
};

struct job {
	struct mapped_file *file;
	struct found_file found;
	char id[IMAGE_ID_TEXT];
	struct image_facts facts; /* without segments */
};

static bool find_again(struct job *job)
{
	struct found_file *found = &job->found;
	scoped(fd_close) int path = locate_mapped_file(job->file, &found->st);
	char id[IMAGE_ID_TEXT];

	if (path < 0)
		return false;
	found->fd = file_reopen(path);
	found->root = locate_root(job->file);
	return found->fd >= 0 && !failed(image_id_of_file(found->fd, id)) && streq(id, job->id);
}

static void keep(struct db_ledger *ledger, struct worker *worker, struct job *job)
{
	struct found_file *found = &job->found;
	int db = db_ledger_space(ledger)->dir;
	struct stat st;

	if (!db_copy_exists(db, job->id, DB_COPY_BINARY) &&
	    !((found->fd >= 0 || find_again(job)) &&
	      db_copy_keep(ledger, job->id, DB_COPY_BINARY, found->fd, &found->st)))
		return;
	fd_close(&found->fd);
	if ((job->facts.flags & IMAGE_HAS_LINES) || db_copy_exists(db, job->id, DB_COPY_DEBUG))
		return;
	found_file_seek_debug(found, worker, job->file->path, &job->facts);
	image_close(worker);
	if (found->debug >= 0 && fstat(found->debug, &st) == 0)
		db_copy_keep(ledger, job->id, DB_COPY_DEBUG, found->debug, &st);
}

static void run(void *context, void *worker, void *argument)
{
	struct job *job = argument;

	keep(((struct keeping *)context)->ledger, worker, job);
	found_file_close(&job->found);
	mapped_file_unref(job->file);
	free(job);
}

static void stop_worker(void *worker)
{
	worker_stop(worker);
}

struct keeping *keeping_new(struct db_ledger *ledger)
{
	struct keeping *keeping = ecalloc(1, sizeof(*keeping));

	keeping->ledger = ledger;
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
