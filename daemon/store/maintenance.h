/* Keeps a database within its limits. It seals and expires epochs. On a thread of the lowest
 * priority, it joins them, rolls them up, summarises them, and compresses copies. Use from the
 * writer thread. */
#pragma once

#include "daemon/images/images.h"
#include "daemon/store/summariser.h"
#include "daemon/threads/work_queue.h"
#include "libdb/compact/retention.h"
#include "libdb/write/writer.h"

struct maintenance {
	struct db_writer *writer;
	const struct images *images;
	struct db_limits limits;
	/* Called, on another thread, when maintenance_tend() has something to do. */
	void (*wake)(void *context);
	void *context;

	int64_t now; /* the end of the last slice */

	/* Private. */
	struct db_rollup job;
	struct db_pacer pacer;
	atomic_bool is_cancelled;
	struct error *outcome;
	struct work_queue *background;
	bool running;
	enum maintenance_task {
		TASK_ROLLUP,
		TASK_JOIN,
		TASK_SUMMARIES,
		TASK_PACKING
	} task;
	struct summariser summariser;
	uint64_t joins_seen; /* see db_plan_join() */
	bool wants_packing;
	atomic_bool finished;
	struct db_numbers avoided;
	int64_t distrust;	/* how much longer to delete nothing by age */
	uint64_t images_kept;	/* the images' size after the last collection */
	uint64_t copies_packed; /* the copies' size after the last compression */
};

/* Starts the background thread, once the public members are set. */
MUST_USE struct error *maintenance_start(struct maintenance *maintenance);
/* Appends, making room under the cap if it must. */
MUST_USE struct error *maintenance_append(struct maintenance *maintenance, struct db_batch *batch);
/* Seals if the slice that was appended last calls for it. */
MUST_USE struct error *maintenance_seal_if_due(struct maintenance *maintenance);
MUST_USE struct error *maintenance_seal(struct maintenance *maintenance, bool go_on);
/* Commits a roll-up that has finished, expires old epochs, and starts the next background job. */
void maintenance_tend(struct maintenance *maintenance, struct texts *notes);
/* Tells the background job to stop, and does not wait. maintenance_tend() clears up after it. */
void maintenance_cancel(struct maintenance *maintenance);
/* Ends the background thread. The log can still be sealed afterwards. Returns false if the thread
 * is slow to stop. It may then use `maintenance` and all that it borrows until the process ends. */
bool maintenance_release(struct maintenance *maintenance);
