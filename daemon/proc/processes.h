/* The processes and threads that exist, or ended a moment ago, as of the last record. */
#pragma once

#include "daemon/proc/address_space.h"
#include "daemon/proc/context.h"
#include "daemon/proc/procfs.h"
#include "libbase/intmap.h"

/* One program in one process: exec starts a new one. */
struct process {
	uint32_t pid;
	uint32_t threads;		      /* that refer to it */
	uint32_t running;		      /* of those, the ones that have not ended */
	bool replaced;			      /* by exec, or by another process with its pid */
	bool awaits_app;		      /* between exec and the mapping of the executable */
	char *app;			      /* NULL if unknown */
	struct context_mark unnamed_contexts; /* those of its samples while it `awaits_app` */
	char comm[COMM_SIZE];		      /* of its threads, while they all had the same */
	bool names_differ;
	struct address_space space;
	struct address_space shared;	/* memory for data that other processes may have too, where
				   that is    reported */
	struct mapped_file *jit, *dump; /* see struct mapped_file; NULL until they turn up */
	int64_t born_at;		/* 0 if unknown; exec does not change it */
	uint32_t ancestors[CANDIDATE_COUNT - CANDIDATE_PARENT]; /* its parent, and so on up */
	int64_t next_rescan; /* when /proc may next be read for it */
	uint32_t rescans;
	/* Each points to the other, until the mappings change. */
	struct process *snapshot;
	uint32_t snapshot_refs;
};

struct thread {
	struct process *process;
	uint32_t tid;
	char comm[COMM_SIZE];
	/* When it was last heard of, if it has ended or we never saw it begin; 0 while it runs. The
	 * kernel goes on working for a thread after reporting its end. */
	int64_t ended_at;

	/* The context of its last sample, and what that depended on. */
	struct context_handle context;
	uint64_t context_serial, context_cgroup;
	uint32_t context_event, context_cpu, context_labels;
};

/* All zeroes is empty. */
struct processes {
	struct intmap by_pid;
	struct intmap by_tid;
};

/* NULL if the process is not known. */
struct thread *processes_find_thread(struct processes *all, uint32_t pid, uint32_t tid,
				     int64_t now);
/* The same, but for an unknown process it adds an empty one. */
NOT_NULL struct thread *processes_need_thread(struct processes *all, uint32_t pid, uint32_t tid,
					      int64_t now);
void processes_fork(struct processes *all, const struct record *record);
void processes_exec(struct processes *all, const struct record *record);
/* After the exec of a recorded command, whose fork came before the first record. */
void processes_note_own_child(struct processes *all, const struct record *record);
void processes_exit(struct processes *all, const struct record *record);
void processes_forget(struct processes *all, uint32_t pid);
/* Replaces what is known of a process. */
void processes_adopt(struct processes *all, const struct procfs_process *seen);
/* Drops the threads that have been silent since before `cutoff`. */
void processes_reap(struct processes *all, int64_t cutoff);
void processes_release(struct processes *all);

void thread_rename(struct thread *thread, const char *comm);
/* For one that was there before a recording began. */
void thread_revive(struct thread *thread);
void process_map_data(struct process *process, const struct mapping *mapping);
/* Takes over the reference to a file that the process has just mapped. */
void process_map(struct process *process, struct mapped_file *file);
/* Where the one file that stands for all its JIT code is kept. */
NOT_NULL struct mapped_file **process_jit(struct process *process);
/* Gives a reference to a copy whose mappings stay as they are now. */
NOT_NULL struct process *process_snapshot(struct process *process);
void process_snapshot_release(struct process *copy);
