/* Runs each query in a process of its own, so that it can be cancelled, and so that neither its
 * memory nor its failure burdens the server. Use from a process that has one thread. */
#pragma once

#include "libbase/buf.h"
#include "libbase/error.h"

#define MAX_RUNNING_JOBS 4
#define JOBS_WATCH_MS 10U

enum job_outcome {
	JOB_PENDING,
	JOB_ANSWERED,
	JOB_WRONG,   /* a usage error */
	JOB_REFUSED, /* the samples cannot answer it */
	JOB_FAILED,
	JOB_TOO_LARGE,
	JOB_CANCELLED,
};

/* Set `context`, set `answer` to -1, and leave the rest zero. */
struct job {
	void *context;
	enum job_outcome outcome;
	int answer; /* a file with the answer, or with an error as JSON; the owner closes it */

	/* Private. */
	pid_t pid;
	size_t slot;
	bool had_company, must_be_alone;
};

/* In bytes. */
struct job_size {
	_Atomic uint64_t own, workers;
};

struct jobs {
	/* Called in the job's process. */
	struct error *(*work)(void *context, struct buf *out);
	/* Called once a job has its outcome. */
	void (*on_end)(struct job *job);
	uint64_t max_memory; /* of the server, all its jobs and their workers */
	int first_own_fd;    /* jobs close this descriptor and all higher ones */

	/* Private. */
	VEC(struct job *) list; /* those without an outcome, oldest first */
	struct job_size *sizes; /* shared: of the job in each slot */
};

MUST_USE struct error *jobs_open(struct jobs *jobs);
void jobs_add(struct jobs *jobs, struct job *job);
void jobs_cancel(struct jobs *jobs, struct job *job);
/* Ends the jobs whose process has exited, and starts others. Call it after SIGCHLD, after
 * adding or cancelling, and every JOBS_WATCH_MS while there are jobs. */
void jobs_advance(struct jobs *jobs);
/* Cancels all jobs. */
void jobs_release(struct jobs *jobs);

/* Appends an error as a JSON object, and frees it. */
void job_put_error(struct error *err, struct buf *out);
