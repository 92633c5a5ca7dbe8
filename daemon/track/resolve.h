/* Resolves an address in a process, at some time, to a file and an offset. */
#pragma once

#include "daemon/proc/processes.h"
#include "daemon/track/config.h"

struct resolver {
	const struct tracker_config *config;
	struct mapped_file *kernel, *unknown;
	VEC(struct mapped_file *) retired; /* replaced, but the current trace may use them */
	uint64_t requests;		   /* how many files were sent to be identified */
};

void resolver_init(struct resolver *resolver, const struct tracker_config *config);
/* Returns the file that a sample in this region counts for, and notes that it was sampled. At its
 * first sample, a file is sent to be identified. */
NOT_NULL struct mapped_file *resolve_region(struct resolver *resolver, struct process *process,
					    const struct record *record, struct region *region);
/* The result's file is NULL if no mapping is known to have held the address at the record's time.
 * For generated code, mapped_file_is_jit() holds for it. A file is sent to be identified at its
 * first use. */
struct file_offset resolve_address(struct resolver *resolver, struct process *process,
				   const struct record *record, enum cpu_mode mode,
				   uint64_t address);
/* Resolves the data address of a sample. Returns the file whose code is mapped next below it, and
 * the offset that the address would have if that mapping went on. This works because a file's
 * variables follow its code. */
struct file_offset resolve_data(struct resolver *resolver, struct process *process,
				const struct record *record);
/* Releases the retired files. Call only when no file that the resolver returned is in use without a
 * reference. */
void resolver_tidy(struct resolver *resolver);
/* Has every file identified again at its next use. */
void resolver_renew(struct resolver *resolver, struct processes *all);
void resolver_release(struct resolver *resolver);

/* Returns the delay before a retry: 0.1 s, doubling with each attempt up to about two minutes. */
int64_t backoff(uint32_t attempts);
/* Returns the process's jitdump, which it must have, after asking for its unwind table. */
struct mapped_file *resolve_dump(struct resolver *resolver, struct process *process,
				 const struct record *record);
