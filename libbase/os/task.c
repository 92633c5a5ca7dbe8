#include "libbase/os/task.h"

#include <stdio.h>

#include "libbase/os/file.h"

/* The fields of /proc/PID/stat, numbered as in proc(5). */
enum field {
	PARENT = 4,
	FLAGS = 9,
	FIRST_TIME = 14,
	LAST_TIME = 17,
	THREADS = 20,
	STARTED = 22,
	STACK = 28
};

bool task_stat_read(uint32_t pid, bool sums_threads, struct task_stat *out)
{
	uint64_t fields[STACK + 1] = { 0 };
	char text[1024];

	if (sums_threads)
		snprintf(text, sizeof(text), "/proc/%u/stat", pid);
	else
		snprintf(text, sizeof(text), "/proc/%u/task/%u/stat", pid, pid);
	scoped(fd_close) int fd = open(text, O_RDONLY | O_CLOEXEC);
	ssize_t len = fd < 0 ? 0 : read(fd, text, sizeof(text) - 1);

	text[MAX(len, 0)] = 0;
	/* The command name may hold any character, even ')', so look for the last one. */
	char *at = strrchr(text, ')');

	*out = (struct task_stat){ 0 };
	if (!at || strlen(at) < 4)
		return false;
	out->state = at[2];
	at += 3;
	for (size_t i = PARENT; i <= STACK; i++)
		fields[i] = strtoull(at, &at, 10);
	for (size_t i = FIRST_TIME; i <= LAST_TIME; i++)
		out->ticks += fields[i];
	out->parent = (uint32_t)fields[PARENT];
	out->threads = (uint32_t)fields[THREADS];
	out->flags = fields[FLAGS];
	out->started = fields[STARTED];
	out->stack = fields[STACK];
	return true;
}
