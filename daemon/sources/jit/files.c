#include "daemon/sources/jit/files.h"

#include <linux/magic.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <sys/vfs.h>

#include "daemon/files/find_file.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/os/task.h"
#include "libbase/text/text.h"

#define FORKED_WITHOUT_EXEC 0x40
#define RECORDED_SLACK (5 * SECOND) /* a recording's wall time may be a guess */

struct identity {
	uid_t user;
	uint32_t pid; /* in its own namespace */
	bool is_nested;
	int64_t born_at;
	struct task_stat stat; /* all zeroes if the process has exited */
};

static bool read_proc(uint32_t pid, const char *name, struct buf *out)
{
	scoped(free_pointer) char *path = eformat("/proc/%u/%s", pid, name);

	return !failed(file_read(AT_FDCWD, path, 1 << 20, out));
}

static bool identify(uint32_t pid, struct identity *out)
{
	scoped(buf_release) struct buf text = { 0 };
	struct task_stat stat;
	char *at;

	if (!task_stat_read(pid, false, &stat))
		return false;
	*out = (struct identity){ .pid = pid, .stat = stat };
	out->born_at = (int64_t)stat.started * (SECOND / sysconf(_SC_CLK_TCK)) -
		       (clock_ns(CLOCK_BOOTTIME) - clock_monotonic());
	if (!read_proc(pid, "status", &text) || !(at = strstr(buf_text(&text), "\nUid:")))
		return false;
	for (int field = 0; field < 4; field++) /* the last is the one that owns new files */
		out->user = (uid_t)strtoul(at + (field ? 0 : strlen("\nUid:")), &at, 10);
	at = strstr(at, "\nNSpid:");
	at = at ? at + strlen("\nNSpid:") : NULL;
	for (int level = 0; at && *at == '\t'; level++) {
		out->pid = (uint32_t)strtoul(at, &at, 10);
		out->is_nested = level > 0;
	}
	return true;
}

/* If the process has exited, uses the identity of an ancestor. */
static bool identify_sampled(const struct mapped_file *file, struct identity *out)
{
	uint32_t pid = file->candidate_pids[CANDIDATE_PROCESS];

	if (identify(pid, out) && out->born_at <= file->sampled_at) {
		out->born_at = MAX(out->born_at, file->born_at);
		return true;
	}
	for (size_t i = CANDIDATE_PARENT; i < CANDIDATE_COUNT && file->born_at; i++) {
		if (file->candidate_pids[i] && identify(file->candidate_pids[i], out)) {
			out->pid = out->is_nested ? 0 : pid;
			out->born_at = file->born_at;
			out->stat = (struct task_stat){ 0 };
			return true;
		}
	}
	return false;
}

/* Takes over the descriptor, and returns it unless it is on FUSE. The naming thread will use it,
 * and a user must not be able to make that thread hang. */
static int unless_fuse(int candidate)
{
	scoped(fd_close) int fd = candidate;
	struct statfs fs;

	return fd >= 0 && fstatfs(fd, &fs) == 0 && fs.f_type != FUSE_SUPER_MAGIC ? fd_take(&fd)
										 : -1;
}

static int open_dump(const struct mapped_file *file)
{
	struct mapped_file *dump = mapped_file_renew(file->dump);
	struct stat st;

	memcpy(dump->candidate_pids, file->candidate_pids, sizeof(dump->candidate_pids));
	scoped(fd_close) int found = unless_fuse(find_mapped_file(dump, &st));

	mapped_file_unref(dump);
	return found < 0 ? -1 : file_reopen(found);
}

static bool try_map(struct jit_files *files, const char *name)
{
	struct open_how how = { .flags = O_PATH | O_NOFOLLOW | O_CLOEXEC,
				.resolve = RESOLVE_NO_XDEV };
	scoped(fd_close) int found =
		(int)syscall(__NR_openat2, files->tmp, name, &how, sizeof(how));
	struct stat st;

	if (found < 0 && (errno == ENOSYS || errno == EPERM))
		found = openat(files->tmp, name, (int)how.flags);
	if (found < 0 || fstat(found, &st) != 0 || !S_ISREG(st.st_mode))
		return false;
	fd_close(&files->fd);
	files->fd = file_reopen(found);
	return true;
}

static void look_for_map(struct jit_files *files)
{
	char name[sizeof(files->name)];

	if (try_map(files, files->name)) {
		files->is_inherited = false;
		files->map_born_at = files->born_at;
	}
	for (size_t i = 0;
	     files->fd < 0 && i < ARRAY_LEN(files->forebears) && files->forebears[i].pid; i++) {
		snprintf(name, sizeof(name), "perf-%u.map", files->forebears[i].pid);
		files->is_inherited = try_map(files, name);
		files->map_born_at = files->forebears[i].born_at;
	}
}

static void find_forebears(struct identity who, struct jit_files *out)
{
	struct identity parent;

	for (size_t i = 0;
	     i < ARRAY_LEN(out->forebears) && (who.stat.flags & FORKED_WITHOUT_EXEC) &&
	     identify(who.stat.parent, &parent) && parent.stat.stack == who.stat.stack;
	     i++) {
		out->forebears[i] = (struct jit_forebear){ parent.pid, parent.born_at };
		who = parent;
	}
}

static void name_dump(const struct mapped_file *dump, uint32_t pid, struct jit_files *out)
{
	snprintf(out->name, sizeof(out->name), "%.60s", path_base(dump->path));
	out->is_inherited = pid && strtoul(out->name + strlen("jit-"), NULL, 10) != pid;
}

bool jit_files_open(const struct mapped_file *file, struct jit_files *out)
{
	struct identity who;

	if (!identify_sampled(file, &who))
		return false;
	*out = (struct jit_files){ JIT_DUMP, file->dump ? open_dump(file) : -1, -1,
				   .user = who.user, .born_at = who.born_at };
	if (out->fd >= 0) {
		name_dump(file->dump, who.pid, out);
		return true;
	}
	scoped(fd_close) int root = who.pid ? find_process_root(file) : -1;

	out->format = JIT_MAP;
	out->tmp = root < 0 ? -1 : unless_fuse(find_in_root(root, "/tmp"));
	snprintf(out->name, sizeof(out->name), "perf-%u.map", who.pid);
	find_forebears(who, out);
	if (out->tmp >= 0)
		look_for_map(out); /* now, in case it is deleted soon */
	return out->tmp >= 0;
}

bool jit_files_open_recorded(const struct jit_recording *recording, const struct mapped_file *file,
			     struct jit_files *out)
{
	scoped(fd_close) int root = open(recording->root, O_PATH | O_DIRECTORY | O_CLOEXEC);
	scoped(fd_close) int dump = file->dump ? find_in_root(root, file->dump->path) : -1;
	uint32_t pid = file->candidate_pids[CANDIDATE_PROCESS];
	struct stat st;

	*out = (struct jit_files){ JIT_DUMP,
				   -1,
				   -1,
				   .user = geteuid(),
				   .born_at = file->born_at,
				   .is_recorded = true,
				   .has_other_clock = recording->has_other_clock,
				   .is_vouched = recording->is_vouched,
				   .wall_offset = recording->wall_offset };
	if (dump >= 0 && fstat(dump, &st) == 0 && S_ISREG(st.st_mode) &&
	    (out->fd = file_reopen(dump)) >= 0) {
		name_dump(file->dump, pid, out);
		/* The process has mapped this very file. */
		out->user = has_inode_of(dump, &st, &file->dump->mapping) ? st.st_uid : out->user;
		return true;
	}
	out->format = JIT_MAP;
	out->tmp = find_in_root(root, "/tmp");
	snprintf(out->name, sizeof(out->name), "perf-%u.map", pid);
	look_for_map(out);
	fd_close(&out->tmp);
	return out->fd >= 0;
}

struct error *jit_files_check(struct jit_files *files, int64_t ended_at, struct stat *st)
{
	*st = (struct stat){ 0 };
	if (files->tmp >= 0)
		look_for_map(files);
	if (files->fd < 0 || fstat(files->fd, st) != 0 || files->is_vouched)
		return NULL;
	if (files->is_recorded && st->st_uid && st->st_uid != files->user)
		return error_remedy(error_failed("it belongs to another user"),
				    "to trust it, import with --sysroot /");
	/* A service may begin its map as root, before it changes its user. */
	if ((st->st_uid && st->st_uid != files->user) || st->st_nlink > 1)
		return error_remedy(error_failed("it is not a file of that process's user alone"),
				    "have the process write it itself");
	int64_t slack = files->is_recorded ? RECORDED_SLACK : clock_file_lag();
	int64_t written_at = MIN(MAX(st->st_mtim.tv_sec, 0), INT64_MAX / SECOND - 1) * SECOND +
			     st->st_mtim.tv_nsec -
			     (files->is_recorded ? files->wall_offset : clock_wall_offset());

	if (files->format == JIT_MAP && st->st_ino != files->own_map && files->map_born_at &&
	    written_at < files->map_born_at - slack)
		return error_failed("it is older than the process, so an earlier process wrote it");
	files->own_map = st->st_ino;
	if (ended_at && !files->is_inherited && written_at > ended_at + slack)
		return error_failed("it was written after the process had ended");
	return NULL;
}

void jit_files_close(struct jit_files *files)
{
	fd_close(&files->fd);
	fd_close(&files->tmp);
}
