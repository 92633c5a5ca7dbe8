/* Polls the watched threads from a thread of its own, as often as its allowance of CPU time
 * permits. Use from one thread, except for poller_open() and poller_close(). */
#pragma once

#include "events/sampler/walker.h"
#include "events/waits/decode.h"

struct poller_config {
	const char *cgroup;	  /* a directory, or NULL for the whole machine; it is copied */
	enum sample_stack stacks; /* as in struct sighting_decoder */
	size_t most_stack;
	size_t cpus;
	const struct walker *walker; /* borrowed, to add language frames; or NULL */
	int wakeup;		     /* an eventfd, which is signalled when many sightings wait */
};

struct poller;

/* It starts paused. */
MUST_USE struct error *poller_open(const struct poller_config *config, struct poller **out);
/* All below accept NULL. */
void poller_pause(struct poller *poller, bool pauses);
/* Says that threads have run, which brings the next poll forward if the last ones found calm. */
void poller_nudge(struct poller *poller);
/* Says that a watched thread was sampled on a CPU. It takes effect at the next collection. */
void poller_notice(struct poller *poller, uint32_t tid, uint64_t cgroup);
/* Has the stacks of threads that go on waiting read again. */
void poller_forget_stacks(struct poller *poller);
/* Takes over what has been seen so far, for poller_next(). */
void poller_collect(struct poller *poller);
/* Gives the next record up to `horizon`, which is valid until the next call; or returns false. A
 * RECORD_POLLED follows each poll of all threads. */
bool poller_next(struct poller *poller, int64_t horizon, struct record *out);
/* Returns the time between the last polls. */
int64_t poller_interval(struct poller *poller);
/* Returns the number of processes in whose memory a poll got stuck. */
size_t poller_hung_processes(struct poller *poller);
/* Returns false if a thread is stuck in reading a process. */
bool poller_close(struct poller *poller);
