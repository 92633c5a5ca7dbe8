/* The client's end of the sandboxed worker, the only process that parses binaries. The process
 * starts at the first call, and restarts after it dies. Use a worker only from the thread that
 * first calls it. */
#pragma once

#include "libimage/protocol.h"

/* A zeroed struct is ready for use. */
struct worker {
	int64_t timeout; /* for one call; 0 is a minute */
	/* The most bytes for the next image: in the child, and for its replies here. With 0, only
	 * the worker's own limits apply. */
	uint64_t memory;
	int pid;	   /* 0 when there is no process */
	bool is_lean;	   /* that process has neither libbfd nor libopcodes */
	bool needs_libbfd; /* it has been given a file that the lean program cannot read */
	int control;
	bool has_child; /* a child process serves one image, over `socket` */
	int socket;
	unsigned deaths; /* calls during which the worker died, not counting timeouts */
	struct buf reply;
};

/* `body` may be NULL. `reply` is untrusted, and valid until the next call. A refusal is an
 * ERROR_CORRUPT and leaves the worker as it was; after any other error it holds no image. */
MUST_USE struct error *worker_call(struct worker *worker, enum request request,
				   const struct buf *body, int fd, struct cursor *reply);
/* Starts the process now, so that it is ready by the first call. */
void worker_prepare(struct worker *worker);
/* Makes sure that the next call is served by a program that can read this file. */
void worker_fit(struct worker *worker, int fd);
/* Lets the worker end while the caller goes on. Only worker_stop() may follow. */
void worker_dismiss(struct worker *worker);
/* Makes a fresh child process, which has seen no file, serve the next call. */
void worker_forget(struct worker *worker);
/* Ends the process, which releases its files. The next call starts a new process. */
void worker_stop(struct worker *worker);
/* Returns an error unless the worker's program is installed and runs here. */
MUST_USE struct error *worker_check(void);

/* Promises that this process will ask for no instructions and no excerpts. Its workers then use the
 * lean program, which starts five times as fast. Call it while no other thread uses a worker. */
void worker_forgo_disassembly(void);

/* Starts the worker's program with `socket` as its control socket. Returns 0 or an errno. */
typedef int worker_spawner(char *path, int socket, int *pid);
worker_spawner worker_spawn;
/* Has workers started by another function. Call it while no other thread uses a worker. */
void worker_set_spawner(worker_spawner *other);
