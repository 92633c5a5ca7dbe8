/* The client's end of the sandboxed worker, which alone parses binaries. Its process starts at the
 * first call, and again after one that it did not survive. Use from the thread that first calls. */
#pragma once

#include "libimage/protocol.h"

/* All zeroes is ready for use. */
struct worker {
	int64_t timeout; /* for one call; 0 is a minute */
	int pid;	 /* 0 when there is no process */
	int control;
	bool has_child; /* which serves one image, over `socket` */
	int socket;
	unsigned deaths; /* calls that ended it; those that took too long do not count */
	struct buf reply;
};

/* `body` may be NULL. `reply` is untrusted, and valid until the next call. A refusal is an
 * ERROR_CORRUPT and leaves the worker as it was; after any other error it holds no image. */
MUST_USE struct error *worker_call(struct worker *worker, enum request request,
				   const struct buf *body, int fd, struct cursor *reply);
/* Has the next call served by a fresh process, which has seen no file. */
void worker_forget(struct worker *worker);
/* Ends the process, and with it its hold on any file. The worker remains usable. */
void worker_stop(struct worker *worker);
/* Says whether the worker's program is installed and runs here. */
MUST_USE struct error *worker_check(void);
