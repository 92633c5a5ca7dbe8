/* The file of one mapping, as the kernel named it. The tracker makes these, and forked processes
 * share them. The image cache finds out, on other threads, which content each file had. */
#pragma once

#include <stdatomic.h>

#include "events/record/record.h"
#include "libdb/format/tables.h"

/* Tasks through whose /proc entries a file may be reached, the likeliest first; 0 for none. A
 * short-lived process is gone before the lookup, but its ancestors usually share its root. */
enum candidate_task {
	CANDIDATE_THREAD,
	CANDIDATE_PROCESS,
	CANDIDATE_PARENT,
	CANDIDATE_COUNT = CANDIDATE_PARENT + 3
};

/* A position among the files of the slice with this serial. */
struct slice_slot {
	uint64_t serial;
	uint32_t index;
};

struct image_request;

/* What the image cache has found out about a file so far. Only the cache writes to it. */
struct file_lookup {
	atomic_bool worth_retrying; /* the file was not found, but a later sample may lead to it */
	atomic_bool is_no_copy;	    /* the memory does not hold the bytes of its `original` */
	atomic_bool is_generated;   /* the file turned out to hold JIT code */
	/* These two hold once it has an image. */
	bool is_copy;	/* of its `original` */
	uint64_t shift; /* what must be added to an offset in the file to get one in that image */
	/* If set, the mappings that have this slot count as one file, so that their processes share
	 * frames. */
	struct slice_slot *shared_slot;
	struct image_request *request; /* the rest of the cache's state; may be NULL */
	void (*release)(struct image_request *request);
};

struct symtab;

/* Whose source file it is. */
struct script_owner {
	uint32_t uid, gid;
	/* If not 0, the process has the text in memory, with this many bytes for each character.
	 * The file's `mapping` then has the addresses, and as its offset the text's fingerprint. */
	uint32_t width;
};

/* Only the tracker's thread writes to a file, except that the naming thread sets the `lookup` of a
 * language's function. Other threads may read the members that say so. */
struct mapped_file {
	atomic_uint refs;

	/* Any thread may read these. They are fixed before the file is sent to be identified. */
	enum db_image_kind kind;
	struct mapping mapping;
	/* A module's or a recorded file's build id, a BPF program's name, or the symbol of a
	 * language's function. */
	char *label;
	/* For a mapping that took the place of a file's code: that file, as it would be
	 * mapped there. The memory counts as the file only if both turn out to hold the same bytes.
	 * For a language's function: its source file, if it has one. */
	struct mapped_file *original;
	/* For the file that stands for all of a process's JIT code: its jitdump, if it mapped one,
	 * and when the process started, or 0. */
	struct mapped_file *dump;
	int64_t born_at;
	struct script_owner script; /* for a source file, whose `born_at` is its family's start */
	uint32_t candidate_pids[CANDIDATE_COUNT];
	uint32_t attempts;		  /* how many earlier lookups of this mapping failed */
	int64_t sampled_at;		  /* the time of its first sample; 0 until then */
	const struct file_lookup *lookup; /* NULL before the first sample, or if never looked up */

	/* Any thread may read these at any time. */
	_Atomic int64_t last_sampled_at;
	/* JIT code of a JVM whose frames are walked. Its map is a snapshot, and may be stale. */
	atomic_bool distrusts_map;
	/* The same for node. It buffers its jitdump, so the newest code may be missing there. */
	atomic_bool buffers_dump;
	_Atomic int64_t ended_at; /* when the process of JIT code ended, or 0 */
	/* Its functions that take a lock, by offset; see daemon/count/locks.h. The naming thread
	 * sets it when an idle stack first leads through the file. */
	const struct symtab *_Atomic locks;

	/* Private to the tracker's thread. */
	const struct unwind_table *table;
	bool table_is_known;
	bool is_overdue; /* its table took too long, so stacks no longer wait for it */
	struct slice_slot slot;

	const char *raw_path; /* may end in " (deleted)" */
	char path[];
};

struct file_offset {
	struct mapped_file *file;
	uint64_t offset;
};

/* Marks the offset of a frame in an interpreter's loop. No other has just this of the top two bits.
 */
#define OFFSET_IN_LOOP (UINT64_C(1) << 62)

/* Is added to the offset of a function's frame if that is not a line, but a place in its text. */
#define OFFSET_IN_TEXT (UINT64_C(1) << 32)

static inline bool offset_is_in_loop(uint64_t offset)
{
	return offset >> 62 == 1;
}

/* Derives the kind from the path. */
NOT_NULL struct mapped_file *mapped_file_new(const char *path, const struct mapping *mapping);
/* For code that no mapping of a process holds. `label` may be NULL. */
NOT_NULL struct mapped_file *mapped_file_of_kind(enum db_image_kind kind, const char *path,
						 const char *label, const struct mapping *mapping);
/* Returns a new file for the part of `file` from `start` to `end`, where `original` was mapped or
 * seems to have been. */
NOT_NULL struct mapped_file *mapped_file_in_place_of(const struct mapped_file *file,
						     const struct mapped_file *original,
						     uint64_t start, uint64_t end);
/* Returns a new file for the same mapping, with nothing found out yet. */
NOT_NULL struct mapped_file *mapped_file_renew(const struct mapped_file *file);
NOT_NULL struct mapped_file *mapped_file_ref(struct mapped_file *file);
void mapped_file_unref(struct mapped_file *file); /* accepts NULL */
/* Returns the bytes that all mapped files take. */
size_t mapped_files_memory(void);

static inline bool mapped_file_is_deleted(const struct mapped_file *file)
{
	return file->raw_path != file->path;
}

/* Whether the file is a jitdump, which a runtime maps only to announce it to profilers. */
bool mapped_file_is_dump(const struct mapped_file *file);

static inline bool mapped_file_is_jit(const struct mapped_file *file)
{
	if (file->kind == DB_IMAGE_ELF)
		return file->lookup && file->lookup->is_generated;
	return file->kind == DB_IMAGE_JIT &&
	       (!file->original || (file->lookup && file->lookup->is_no_copy));
}

/* What must be added to an offset in the file to get one in its image. */
static inline uint64_t mapped_file_shift(const struct mapped_file *file)
{
	return file->lookup ? file->lookup->shift : 0;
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
