/* From an address in a process, at some time, to a file and an offset. */
#pragma once

#include "daemon/proc/processes.h"
#include "daemon/track/config.h"

struct file_offset {
	struct mapped_file *file;
	uint64_t offset;
};

struct resolver {
	const struct tracker_config *config;
	struct mapped_file *kernel, *unknown;
	VEC(struct mapped_file *) retired; /* replaced, but perhaps in the trace in hand */
	uint64_t requests;		   /* how many files were sent to be identified */
};

void resolver_init(struct resolver *resolver, const struct tracker_config *config);
/* Returns the file that a sample in this region counts for, and notes that it was sampled. At its
 * first sample, a file is sent to be identified. */
NOT_NULL struct mapped_file *resolve_region(struct resolver *resolver, struct process *process,
					    const struct record *record, struct region *region);
/* The file is NULL where no mapping is known to have held the address at the record's time. It is
 * mapped_file_is_jit() for generated code. A file's first use has it identified. */
struct file_offset resolve_address(struct resolver *resolver, struct process *process,
				   const struct record *record, enum cpu_mode mode,
				   uint64_t address);
/* For the address that a sample accessed: the file whose code is mapped next below, and the offset
 * that the address would have if that mapping went on. A file's variables follow its code. */
struct file_offset resolve_data(struct resolver *resolver, struct process *process,
				const struct record *record);
/* Call it where no location that it gave is in use without a reference. */
void resolver_tidy(struct resolver *resolver);
/* Has every file identified again at its next use. */
void resolver_renew(struct resolver *resolver, struct processes *all);
void resolver_release(struct resolver *resolver);

/* 0.1 s, doubling up to about two minutes. */
int64_t backoff(uint32_t attempts);
