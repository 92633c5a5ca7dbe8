/* The processes and threads that exist, or ended a moment ago, as of the last record. */
#pragma once

#include "daemon/proc/address_space.h"
#include "daemon/proc/context.h"
#include "daemon/proc/procfs.h"
#include "libbase/intmap.h"

/* One program in one process: exec starts a new one. */
struct process {
	uint32_t pid;
	uint32_t threads;		      /* how many threads refer to it */
	uint32_t running;		      /* how many of those have not ended */
	bool replaced;			      /* by exec, or by another process with its pid */
	bool awaits_app;		      /* between exec and the mapping of the executable */
	bool lacks_mappings;		      /* some were dropped, and /proc must be read */
	char *app;			      /* NULL if unknown */
	struct context_mark unnamed_contexts; /* the contexts sampled while it `awaits_app` */
	char comm[COMM_SIZE];		      /* its threads' name, unless `names_differ` */
	bool names_differ;
	char first_name[COMM_SIZE]; /* as exec gave it, or as /proc first showed it */
	struct address_space space;
	/* Data mappings that other processes may share, if the kernel reports them. */
	struct address_space shared;
	struct mapped_file *jit, *dump; /* see struct mapped_file; NULL until they turn up */
	int64_t born_at;		/* 0 if unknown; exec does not change it */
	uint32_t ancestors[CANDIDATE_COUNT - CANDIDATE_PARENT]; /* its parent, and so on up */
	int64_t next_rescan; /* when /proc may next be read for it */
	uint32_t rescans;
	int64_t sampled_at; /* the time of its last sample, or 0 */
	/* How many mappings it has made since then, and when they became too many to follow. */
	uint32_t idle_mappings;
	int64_t churning_since;
	/* How often it was searched for an interpreter since the known ones changed, and when next.
	 */
	uint32_t hints, hint_generation;
	int64_t next_hint;
	/* A process and its snapshot point to each other, until the mappings change. */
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
	size_t replaced; /* processes that still have threads */
};

/* Returns NULL if the process is not known. */
struct thread *processes_find_thread(struct processes *all, uint32_t pid, uint32_t tid,
				     int64_t now);
/* Like processes_find_thread(), but adds an empty process if it is not known. */
NOT_NULL struct thread *processes_need_thread(struct processes *all, uint32_t pid, uint32_t tid,
					      int64_t now);
void processes_fork(struct processes *all, const struct record *record);
void processes_exec(struct processes *all, const struct record *record);
/* Call after the exec of a recorded command, whose fork came before the first record. */
void processes_note_own_child(struct processes *all, const struct record *record);
void processes_exit(struct processes *all, const struct record *record);
void processes_forget(struct processes *all, uint32_t pid);
/* Replaces what is known of a process. */
void processes_adopt(struct processes *all, const struct procfs_process *seen);
/* Drops the threads that have been silent since before `cutoff`. */
void processes_reap(struct processes *all, int64_t cutoff);
/* Drops the mappings of processes until all take at most `goal` bytes. Those that were not sampled
 * since `idle_since` go first, and among them those that have the most. */
void processes_drop_mappings(struct processes *all, size_t goal, int64_t idle_since);
/* Returns about how many bytes the processes and threads take, without their mappings. */
size_t processes_memory(const struct processes *all);
void processes_release(struct processes *all);

void thread_rename(struct thread *thread, const char *comm);
/* Marks a thread as running. Use it for a thread that existed before a recording began. */
void thread_revive(struct thread *thread);
void process_map_data(struct process *process, const struct mapping *mapping);
/* Takes over the reference to a file that the process has just mapped. */
void process_map(struct process *process, struct mapped_file *file);
/* Returns the slot of the one file that stands for all of the process's JIT code. */
NOT_NULL struct mapped_file **process_jit(struct process *process);
/* Has the process's jitdump read again for its unwind rules. */
void process_renew_dump(struct process *process);
/* Notes in the file when it was first sampled, and through which tasks it may be found. */
void process_note_first_sample(const struct process *process, const struct record *record,
			       struct mapped_file *file);
void process_drop_mappings(struct process *process);
/* Returns a reference to a copy whose mappings stay as they are now. */
NOT_NULL struct process *process_snapshot(struct process *process);
void process_snapshot_release(struct process *copy);
