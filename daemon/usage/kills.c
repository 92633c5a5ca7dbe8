#include "daemon/usage/kills.h"

#include <sys/klog.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define READ_ALL 3 /* an action of syslog(2), which leaves the log as it is */
#define LOG_TAIL (256 << 10)
#define INITIAL_PID_NAMESPACE 0xEFFFFFFCU
#define KERNELS_PRIORITIES 8 /* what a process writes to the log has a higher one */

/* A line has a priority, perhaps a time and a caller in brackets, and the message. */
static uint32_t victim_of(const char *line)
{
	static const char *const openings[] = { "Out of memory: ", "Memory cgroup out of memory: ",
						"Out of memory (oom_kill_allocating_task): " };
	char *at;

	if (*line != '<' || strtoul(line + 1, &at, 10) >= KERNELS_PRIORITIES || *at != '>')
		return 0;
	line = at + 1;
	while (*line == '[' && line[strcspn(line, "]\n")] == ']')
		line += strcspn(line, "]") + 1;
	line += *line == ' ';
	for (size_t i = 0; i < ARRAY_LEN(openings); i++)
		line = text_after(line, openings[i]) ?: line;
	line = text_after(line, "Killed process ");
	return line ? (uint32_t)strtoul(line, NULL, 10) : 0;
}

void kills_parse(const char *log, size_t count, struct pids *out)
{
	scoped(pids_release) struct pids all = { 0 };

	for (const char *line = log; *line; line += *line == '\n') {
		if (victim_of(line))
			vec_add(&all, victim_of(line));
		line += strcspn(line, "\n");
	}
	for (size_t i = all.len - MIN(all.len, count); i < all.len; i++)
		vec_add(out, all.at[i]);
}

void kills_read(struct kills *kills, struct pids *out)
{
	struct kills last = *kills;
	scoped(buf_release) struct buf text = { 0 };
	struct stat st;

	if (failed(file_read(AT_FDCWD, "/proc/vmstat", 1 << 20, &text)))
		return;
	const char *count = strstr(buf_text(&text), "\noom_kill ");

	*kills = (struct kills){ count ? strtoull(strchr(count, ' '), NULL, 10) : 0, true };
	/* The log has the pids of the first namespace. */
	if (!last.is_known || kills->count <= last.count || stat("/proc/self/ns/pid", &st) != 0 ||
	    st.st_ino != INITIAL_PID_NAMESPACE)
		return;
	scoped(free_pointer) char *log = ecalloc(LOG_TAIL + 1, 1);

	if (klogctl(READ_ALL, log, LOG_TAIL) > 0)
		kills_parse(log, kills->count - last.count, out);
}
