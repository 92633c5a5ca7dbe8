/* One mapping's file, as the kernel named it. The tracker makes these; the catalog finds out, on
 * other threads, what content each had. Forked processes share them. */
#pragma once

#include <stdatomic.h>

#include "events/record.h"
#include "libdb/tables.h"

struct mapped_file {
	atomic_uint refs;
	enum db_image_kind kind;
	struct mapping mapping;

	/* Set at the first sample, before the catalog sees it. */
	uint32_t sampled_tid;
	int64_t sampled_at; /* 0 until then */
	_Atomic int64_t last_sampled_at;

	/* The catalog's. */
	struct known_image *image;
	void (*release_image)(struct known_image *image);
	bool located;
	int64_t awaited_since;
	atomic_bool worth_retrying; /* it was not found, but a later sample may lead to it */

	/* The tracker's thread's. */
	uint32_t attempts;
	uint32_t slice_index;
	uint64_t slice_serial;

	const char *raw_path; /* may end in " (deleted)" */
	char path[];
};

/* Tells the kind from the path. */
NOT_NULL struct mapped_file *mapped_file_new(const char *path, const struct mapping *mapping);
/* Another for the same mapping, with nothing found out yet. */
NOT_NULL struct mapped_file *mapped_file_renew(const struct mapped_file *file);
NOT_NULL struct mapped_file *mapped_file_ref(struct mapped_file *file);
void mapped_file_unref(struct mapped_file *file); /* accepts NULL */

/* The length of a path without the kernel's " (deleted)". */
size_t undeleted_length(const char *path);

#define KERNEL_PATH "[kernel]"
#define UNKNOWN_PATH "[unknown]"
