/* A frame source names code that no file on disk describes, from what its process publishes. JIT
 * code with a perf map or a jitdump is one. A source works in three steps: it detects the files
 * that it speaks for, captures what it needs while the process lives, and names addresses when
 * their slice is stored. images.c lists the sources. */
#pragma once

#include "daemon/proc/mapping.h"
#include "libbase/error.h"

/* Monotonic times; `until` is not included. */
struct time_span {
	int64_t from, until;
};

/* What a source holds for one process. It is the first member of the source's own struct. */
struct frame_capture {
	struct frame_source *source;
};

/* A source's operations. This is the first member of the source's own struct. */
struct frame_source {
	/* Any thread may call these three. */
	bool (*detect)(const struct mapped_file *file);
	/* Called soon after the file's first sample, and may block. Returns NULL if the process
	 * cannot be reached. */
	struct frame_capture *(*capture)(struct frame_source *source,
					 const struct mapped_file *file);
	void (*release)(struct frame_capture *capture);

	/* The naming thread calls these for each slice, in this order. The capture lives as long as
	 * its file. */
	void (*begin_slice)(struct frame_capture *capture, struct mapped_file *file);
	/* Called with each address that will be named, so that `prepare` can fetch them all at
	 * once. */
	void (*expect)(struct frame_capture *capture, uint64_t address);
	void (*prepare)(struct frame_capture *capture);
	/* Returns the image, in `tables`, of the code that was at `address` at `time`, and turns
	 * the address into one of that image. Narrows `span` to the time for which this holds. */
	uint32_t (*name)(struct frame_capture *capture, struct db_tables *tables, uint64_t *address,
			 int64_t time, uint64_t samples, struct time_span *span);
	/* Stores the names that the slice needs. No later slice has samples from before `horizon`.
	 */
	void (*end_slice)(struct frame_source *source, int64_t horizon, struct texts *notes);

	void (*destroy)(struct frame_source *source);
};

struct frame_sources {
	struct frame_source **at;
	size_t len, cap;
};
