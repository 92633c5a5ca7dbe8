/* What the BPF program that polls threads shares with its caller. Both include this file. */
#pragma once

#include "events/record/sighting.h"

#define MOST_SHUNNED 4
#define LARGEST_WAITING_STACK (64 << 10)
#define PAUSE_AT (32 << 10)	/* bytes of sightings, at which the caller is made to take them */
#define LAST_OFFSET (144 << 10) /* at which a part of a sighting may begin */

struct poll_area {
	/* The caller sets these before each poll. */
	__s64 started_at;  /* of the first poll */
	__s64 interval;	   /* since the last one, or 0 if it says nothing of the next */
	__u64 only_cgroup; /* if not 0, a thread in any other is passed over */
	__u32 generation;  /* never 0. When it changes, the stacks are read again */
	__u32 own_pid;
	__u32 most_stack;	     /* 0 if no process's memory must be read */
	__u32 shunned[MOST_SHUNNED]; /* processes whose memory must not be read */
	__u32 one_in[RATIONS];	     /* of the stacks that are due, one in so many is read */
	__u32 left[RATIONS];	     /* how many more may be read */

	/* The program adds to these, and the caller resets them. */
	__u32 due[RATIONS];
	__u32 threads;
	__u32 switches; /* of all threads since the last poll */
	__u32 active;	/* threads that are new, or have run since and are not idle */
	__u32 held_up;	/* those of them that wait for a lock, the disk or the kernel */
	__u32 reading;	/* the process whose memory is being read, or 0 */
	__u64 used;
	__u8 bytes[LAST_OFFSET + LARGEST_WAITING_STACK];
};
