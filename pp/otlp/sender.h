/* Sends a queue's slices to an OTLP receiver. doc/opentelemetry.md says what is promised. */
#pragma once

#include "pp/fleet/push/queue.h"
#include "pp/otlp/position.h"
#include "pp/otlp/settings.h"

#define OTLP_SMALLEST_LIMIT 4096

/* Set `directory` and `limit`, or leave them zero for their defaults. */
struct otlp_sender {
	struct outlet outlet;
	const char *directory; /* of the position's file */
	uint64_t limit;	       /* the size of a request before compression */

	struct otlp_settings settings;
	struct otlp_pairs attributes;
	struct texts *notes;
	uint8_t database[DB_ID_SIZE];
	struct otlp_position_file file;
	struct otlp_position position;
	/* A request was refused, and none has been accepted since. The fault may be the receiver's,
	 * so the file stays behind `position`. */
	bool is_in_doubt;
	uint64_t doubted; /* the samples of those requests */
	const struct queue *queue;
	bool has_checked_events;
	uint64_t size; /* `limit`, or less once the receiver has refused a request as too large */
	size_t rows_at_once; /* about as many as fit in that size */
	int64_t resume_at;   /* the monotonic time before which the receiver wants no request */

	uint64_t accepted, refused; /* samples so far */
	uint64_t rejected;	    /* profiles of accepted requests */
};

/* Reads the settings, and makes the sender the queue's outlet. `host` may be NULL. Release the
 * sender whatever the result. */
MUST_USE struct error *otlp_sender_init(struct otlp_sender *sender, const char *url,
					const char *host, struct queue *queue);
void otlp_sender_release(struct otlp_sender *sender);
