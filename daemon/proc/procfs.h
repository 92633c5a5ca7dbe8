/* Processes as /proc shows them: those that were running before the first record, and those whose
 * records were lost. */
#pragma once

#include "daemon/proc/mapping.h"

#define COMM_SIZE 16

struct procfs_thread {
	uint32_t tid;
	char comm[COMM_SIZE];
};

struct procfs_process {
	uint32_t pid, parent;
	int64_t time;
	char *app; /* NULL if it could not be read */
	VEC(struct procfs_thread) threads;
	VEC(struct mapped_file *) files;
};

struct pids {
	uint32_t *at;
	size_t len, cap;
};

/* Returns false if the process has gone. Release `out` either way. */
bool procfs_read_process(uint32_t pid, struct procfs_process *out);
void procfs_process_release(struct procfs_process *seen);
/* Parses a line of a maps file. Returns the path, which points into `line`; or NULL if the line is
 * malformed. */
const char *maps_line_parse(char *line, struct mapping *out);

void pids_of_all(struct pids *out);
void pids_of_threads(uint32_t pid, struct pids *out);
/* Appends the present descendants of the processes in the list. */
void pids_add_descendants(struct pids *family);
void pids_sort_unique(struct pids *pids);
void pids_release(struct pids *pids);
