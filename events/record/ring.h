/* The reading side of one of the kernel's record rings. All zeroes is an unmapped ring. */
#pragma once

#include <linux/perf_event.h>

#include "libbase/cursor.h"

struct ring {
	struct perf_event_mmap_page *control;
	const uint8_t *data;
	size_t size;
	uint64_t head, tail; /* our copies of the control page's positions */
	uint64_t ahead;	     /* the first record that has not been prefetched */
	struct buf wrapped;  /* holds a record that runs over the ring's end */
};

/* Maps `pages`, a power of two. Returns 0 or an errno. */
int ring_map(struct ring *ring, int fd, size_t pages);
void ring_release(struct ring *ring);

/* Discards the pending events of an edge-triggered epoll set of rings. The caller reads all the
 * rings, whichever were ready. */
void rings_clear_readiness(int epoll);

/* Starts a round of reading. Returns how many unread bytes the kernel has written so far. */
static inline size_t ring_begin(struct ring *ring)
{
	ring->head = __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE);
	return ring->head - ring->tail;
}

static inline void ring_fetch(const struct ring *ring, uint64_t from, uint64_t end)
{
	for (; from < end; from += 64)
		__builtin_prefetch(ring->data + (from & (ring->size - 1)), 0, 0);
}

/* Another CPU wrote the records. This prefetches the start of the next one, with the top of its
 * stack copy, and its end, with the header that the next call will read. */
static inline void ring_fetch_ahead(struct ring *ring)
{
	struct perf_event_header header;

	ring_fetch(ring, ring->tail + 1024,
		   ring->tail + 1024 + 128); /* for runs of small records */
	ring->ahead = MAX(ring->ahead, ring->tail);
	for (int steps = 0; steps < 2 && ring->ahead < ring->head; steps++) {
		bool is_current = ring->ahead == ring->tail;

		memcpy(&header, ring->data + (ring->ahead & (ring->size - 1)), sizeof(header));
		if (header.size > 1024) {
			ring_fetch(ring, ring->ahead + 64, ring->ahead + MIN(header.size, 2048));
			ring_fetch(ring, ring->ahead + header.size - 16,
				   ring->ahead + header.size + 64);
		}
		ring->ahead += header.size & ~7U;
		if (!is_current)
			break;
	}
}

/* Returns the next record of this round, header included, or an empty cursor. It stays valid until
 * the next peek or the end of the round. */
static inline struct cursor ring_peek(struct ring *ring)
{
	size_t at = ring->tail & (ring->size - 1);
	struct perf_event_header header;

	if (ring->tail == ring->head)
		return cursor_over(NULL, 0);
	ring_fetch_ahead(ring);
	memcpy(&header, ring->data + at, sizeof(header)); /* records are 8-byte aligned */
	if (header.size < sizeof(header) || header.size > ring->head - ring->tail) {
		ring->tail = ring->head;
		return cursor_over(NULL, 0);
	}
	if (at + header.size <= ring->size)
		return cursor_over(ring->data + at, header.size);
	ring->wrapped.len = 0;
	buf_put(&ring->wrapped, ring->data + at, ring->size - at);
	buf_put(&ring->wrapped, ring->data, header.size - (ring->size - at));
	return cursor_of(&ring->wrapped);
}

static inline void ring_skip(struct ring *ring, size_t record_size)
{
	ring->tail += record_size;
}

/* Returns how many bytes the kernel, now, takes to be unread. */
static inline uint64_t ring_unread(const struct ring *ring)
{
	return __atomic_load_n(&ring->control->data_head, __ATOMIC_ACQUIRE) -
	       ring->control->data_tail;
}

/* Whether the kernel, now, would find no room for a record of that size. */
static inline bool ring_is_full(const struct ring *ring, size_t record_size)
{
	return ring_unread(ring) + record_size > ring->size;
}

/* Ends the round, returning the space of the skipped records to the kernel. */
static inline void ring_end(struct ring *ring)
{
	__atomic_store_n(&ring->control->data_tail, ring->tail, __ATOMIC_RELEASE);
}
