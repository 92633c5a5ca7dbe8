/* One mapping's file, as the kernel named it. The tracker makes these; the catalog finds out, on
 * other threads, what content each had. Forked processes share them. */
#pragma once

#include <stdatomic.h>

#include "events/record/record.h"
#include "libdb/format/tables.h"

/* Tasks through whose /proc entries a file may be reached, the likeliest first; 0 for none. A short
 * process is gone before anyone looks, but those that started it mostly share its root. */
enum candidate {
	CANDIDATE_THREAD,
	CANDIDATE_PROCESS,
	CANDIDATE_PARENT,
	CANDIDATE_COUNT = CANDIDATE_PARENT + 3
};

struct mapped_file {
	atomic_uint refs;
	enum db_image_kind kind;
	struct mapping mapping;
	char *label; /* a module's build id, or that in a recording; a BPF program's name */
	/* For anonymous memory that took the place of a file's code: that file, as it would be
	 * mapped there. The memory counts as the file only if the catalog finds the same bytes in
	 * both. */
	struct mapped_file *original;
	/* For the one that stands for all of a process's JIT code. */
	struct mapped_file *dump; /* the jitdump that it has mapped, if any */
	int64_t born_at;	  /* 0 if unknown */
	_Atomic int64_t ended_at;

	/* Set at the first sample, before the catalog sees it. */
	uint32_t candidate_pids[CANDIDATE_COUNT];
	int64_t sampled_at; /* 0 until then */
	_Atomic int64_t last_sampled_at;

	/* The catalog's. */
	struct known_image *image;
	void (*release_image)(struct known_image *image);
	bool located;
	atomic_bool is_no_copy; /* of `original` */
	uint64_t copy_offset;	/* of the mapping's start in `original`, if it has an image */
	int64_t awaited_since;
	atomic_bool worth_retrying; /* it was not found, but a later sample may lead to it */

	/* The tracker's thread's. */
	const struct unwind_table *table;
	bool table_is_known, is_overdue;
	uint32_t attempts;
	uint32_t slice_index;
	uint64_t slice_serial;

	const char *raw_path; /* may end in " (deleted)" */
	char path[];
};

/* Tells the kind from the path. */
NOT_NULL struct mapped_file *mapped_file_new(const char *path, const struct mapping *mapping);
NOT_NULL struct mapped_file *mapped_file_in_kernel(enum db_image_kind kind, const char *path,
						   const char *label,
						   const struct mapping *mapping);
/* Anonymous memory from `start` to `end`, where `original` was mapped or seems to have been. */
NOT_NULL struct mapped_file *mapped_file_in_place_of(const struct mapped_file *original,
						     uint64_t start, uint64_t end);
/* Another for the same mapping, with nothing found out yet. */
NOT_NULL struct mapped_file *mapped_file_renew(const struct mapped_file *file);
NOT_NULL struct mapped_file *mapped_file_ref(struct mapped_file *file);
void mapped_file_unref(struct mapped_file *file); /* accepts NULL */

/* Whether it is the jitdump of a runtime, which maps it only to make it known. */
bool mapped_file_is_dump(const struct mapped_file *file);

static inline bool mapped_file_is_jit(const struct mapped_file *file)
{
	return file->kind == DB_IMAGE_JIT &&
	       (!file->original || atomic_load_explicit(&file->is_no_copy, memory_order_relaxed));
}

/* The length of a path without the kernel's " (deleted)". */
size_t undeleted_length(const char *path);

#define KERNEL_PATH "[kernel]"
#define JIT_PATH "[jit]"
#define UNKNOWN_PATH "[unknown]"

static inline bool mapped_has_content(const struct mapped_file *file)
{
	return file->kind != DB_IMAGE_UNKNOWN && file->kind != DB_IMAGE_CUT;
}
