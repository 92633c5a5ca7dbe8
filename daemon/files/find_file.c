#include "daemon/files/find_file.h"

#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "daemon/files/fs_identity.h"
#include "daemon/proc/procfs.h"
#include "events/watch/mapping_probe.h"
#include "libbase/clock.h"
#include "libbase/hash.h"
#include "libbase/os/file.h"

#define PIECE (256 << 10)
/* How many pages a segment's offset may lag behind its address, compared with the one before. */
#define MAX_SKEW 4

/* For each device, by its hash: a process that mapped a file on it and may still run. A command
 * that was started inside a container from outside has no ancestor there, but the container's main
 * process has the same root. */
static _Atomic uint32_t residents[1024];

/* Returns false for a timestamp that must come from another clock, and so tells nothing. */
static bool as_monotonic(struct timespec stamp, int64_t *out)
{
	if (stamp.tv_sec > clock_wall() / SECOND + 1 || stamp.tv_sec < 0)
		return false;
	*out = timespec_ns(stamp) - clock_wall_offset();
	return true;
}

bool stamp_precedes_sample(struct timespec stamp, const struct mapped_file *file)
{
	int64_t time;

	return !as_monotonic(stamp, &time) || time <= file->sampled_at;
}

bool unchanged_since_sample(const struct stat *st, const struct mapped_file *file)
{
	int64_t time;

	/* File times lag behind the clock, so a change that seems to precede the first sample may
	 * have followed it. That is ruled out if the file was still being sampled after the lag had
	 * passed. */
	return !as_monotonic(st->st_ctim, &time) ||
	       (time <= file->sampled_at && time + clock_file_lag() <= file->last_sampled_at);
}

bool changed_after(const struct stat *st, int64_t time)
{
	struct timespec wall = ns_timespec(time + clock_wall_offset());

	return st->st_ctim.tv_sec != wall.tv_sec ? st->st_ctim.tv_sec > wall.tv_sec
						 : st->st_ctim.tv_nsec > wall.tv_nsec;
}

static bool is_same_inode(const struct mapping *a, const struct mapping *b)
{
	return a->device == b->device && a->inode == b->inode;
}

/* On overlayfs and btrfs, stat() gives other numbers than /proc/PID/maps does. Mapping the file
 * ourselves shows those. */
static bool maps_as(int fd, const struct mapping *wanted)
{
	scoped(buf_release) struct buf text = { 0 };
	void *probe = mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (probe == MAP_FAILED)
		return false;
	error_free(file_read(AT_FDCWD, "/proc/self/maps", (size_t)64 << 20, &text));
	munmap(probe, 1);
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		struct mapping found;

		if (maps_line_parse(line, &found) && found.start == (uintptr_t)probe)
			return is_same_inode(&found, wanted);
	}
	return false;
}

static bool has_numbers_of(const struct stat *st, const struct mapping *mapping)
{
	return st->st_dev == mapping->device && st->st_ino == mapping->inode;
}

bool has_inode_of(int fd, const struct stat *st, const struct mapping *mapping)
{
	if (has_numbers_of(st, mapping))
		return true;
	scoped(fd_close) int opened = file_reopen(fd);
	struct mapping recorded;

	/* From Linux 6.8 until its commit fa4f4bae893f, records have the numbers of the
	 * file beneath an overlay, and /proc/PID/maps has those of the overlay. */
	return opened >= 0 && (maps_as(opened, mapping) ||
			       (fs_is_overlay(opened) && mapping_probe(opened, &recorded) &&
				is_same_inode(&recorded, mapping)));
}

bool find_file_by_path(const struct mapped_file *file, struct stat *st, uint64_t *mount_id)
{
	return fs_stat(file->raw_path, st, mount_id) && has_numbers_of(st, &file->mapping) &&
	       unchanged_since_sample(st, file);
}

bool find_path_in_cache(const char *path, struct stat *st, uint64_t *mount_id)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_CACHED };
	scoped(fd_close) int fd = (int)syscall(__NR_openat2, AT_FDCWD, path, &how, sizeof(how));

	return fd >= 0 && fs_stat_cached(fd, st, mount_id);
}

/* Takes over the candidate descriptor. Returns it if it is the mapped file, otherwise -1. */
static int verify(const struct mapped_file *file, int candidate, bool is_held, struct stat *st)
{
	scoped(fd_close) int fd = candidate;
	const struct mapping *mapping = &file->mapping;
	/* A JIT compiler keeps writing to such a file. The caller must look at its time. */
	bool is_shared_and_held = mapping->is_shared && is_held;

	if (fd < 0 || fstat(fd, st) != 0 || !S_ISREG(st->st_mode))
		return -1;
	/* The inode cannot have been reused before the sample, because it was mapped. After the
	 * sample it may have been reused or overwritten, unless the process still holds it. In that
	 * case, a later change time shows only that the file was renamed or deleted. */
	if (!mapped_file_is_dump(file) && !is_shared_and_held &&
	    !unchanged_since_sample(st, file) &&
	    !(is_held && stamp_precedes_sample(st->st_mtim, file)))
		return -1;
	return has_inode_of(fd, st, mapping) ? fd_take(&fd) : -1;
}

PRINTF(2) static int open_proc(uint32_t tid, const char *format, ...)
{
	va_list args;

	va_start(args, format);
	scoped(free_pointer) char *name = evformat(format, args);
	scoped(free_pointer) char *path = eformat("/proc/%u/%s", tid, name);

	va_end(args);
	return tid ? open(path, O_PATH | O_CLOEXEC) : -1;
}

int find_in_root(int root, const char *path)
{
	struct open_how how = { .flags = O_PATH | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT };
	int fd = (int)syscall(__NR_openat2, root, path, &how, sizeof(how));

	if (fd < 0 && (errno == ENOSYS || errno == EPERM)) /* before Linux 5.6, or filtered */
		return openat(root, path + strspn(path, "/"), O_PATH | O_CLOEXEC);
	return fd;
}

/* Opens a link in /proc of the first candidate task that still has it. */
static int open_in_candidates(const struct mapped_file *file, const char *link)
{
	int fd = -1;

	for (size_t i = 0; i < CANDIDATE_COUNT && fd < 0; i++)
		fd = open_proc(file->candidate_pids[i], "%s", link);
	return fd;
}

int find_process_root(const struct mapped_file *file)
{
	return open_in_candidates(file, "root");
}

int find_start_of_path(const struct mapped_file *file)
{
	return open_in_candidates(file, *file->path == '/' ? "root" : "cwd");
}

static int through_process(const struct mapped_file *file, struct stat *st)
{
	int fd = -1;

	for (size_t i = 0; i < CANDIDATE_PARENT && fd < 0; i++) {
		/* This needs CAP_SYS_ADMIN. */
		fd = verify(file,
			    open_proc(file->candidate_pids[i], "map_files/%" PRIx64 "-%" PRIx64,
				      file->mapping.start, file->mapping.end),
			    true, st);
		if (fd < 0)
			fd = verify(file, open_proc(file->candidate_pids[i], "exe"), true, st);
	}
	return fd;
}

static int through_root(const struct mapped_file *file, uint32_t tid, struct stat *st)
{
	return verify(file, open_proc(tid, "root%s", file->raw_path), false, st);
}

static int through_candidates_roots(const struct mapped_file *file, struct stat *st)
{
	int fd = -1;

	for (size_t i = 0; i < CANDIDATE_COUNT && fd < 0; i++)
		fd = through_root(file, file->candidate_pids[i], st);
	return fd;
}

/* A btrfs snapshot may hold different content under the same path, device and inode. So `found` is
 * used only if neither the process nor an ancestor leads to the file. Takes over `found`. */
static int prefer_own_root(const struct mapped_file *file, int found, struct stat *st)
{
	struct stat own;
	int fd = through_process(file, &own);

	if (fd < 0)
		fd = through_candidates_roots(file, &own);
	if (fd < 0)
		return found;
	close(found);
	*st = own;
	return fd;
}

int find_mapped_file(const struct mapped_file *file, struct stat *st)
{
	_Atomic uint32_t *resident =
		&residents[hash_word(hash_seed, file->mapping.device) % ARRAY_LEN(residents)];
	int fd = verify(file, open(file->raw_path, O_PATH | O_CLOEXEC), false, st);

	if (fd < 0)
		fd = through_root(file, *resident, st);
	if (fd >= 0)
		return fs_repeats_inodes(fd) ? prefer_own_root(file, fd, st) : fd;
	fd = through_process(file, st);
	/* Remember this process for the device, unless the file was deleted: then the old resident
	 * was not at fault for missing it. */
	if (fd >= 0 && st->st_nlink)
		*resident = file->candidate_pids[CANDIDATE_PROCESS];
	if (fd < 0)
		fd = through_candidates_roots(file, st);
	/* Last, try the host's root, in case the daemon runs in a root of its own. */
	return fd >= 0 ? fd : through_root(file, 1, st);
}

/* The copy may reach past the file's end by less than a page. */
static bool has_same_bytes(int copy, uint64_t start, uint64_t size, int fd, uint64_t offset)
{
	scoped(buf_release) struct buf ours = { 0 };
	scoped(buf_release) struct buf theirs = { 0 };
	struct stat st;

	if (fstat(fd, &st) != 0 || offset >= (uint64_t)st.st_size ||
	    size >= (uint64_t)st.st_size - offset + (uint64_t)getpagesize())
		return false;
	size = MIN(size, (uint64_t)st.st_size - offset);
	for (uint64_t at = 0; at < size; at += ours.len) {
		size_t len = MIN(size - at, at ? PIECE : 4096);

		ours.len = theirs.len = 0;
		if (failed(fd_read_at(fd, offset + at, len, &ours)) ||
		    failed(fd_read_at(copy, start + at, len, &theirs)) ||
		    memcmp(ours.data, theirs.data, len) != 0)
			return false;
	}
	return true;
}

int find_process_memory(const struct mapped_file *file)
{
	int memory = -1;

	for (size_t i = 0; i < CANDIDATE_PARENT && memory < 0; i++) {
		scoped(fd_close) int path = open_proc(file->candidate_pids[i], "mem");

		memory = path < 0 ? -1 : file_reopen(path);
	}
	return memory;
}

bool find_copied_code(const struct mapped_file *file, int copy, int original, uint64_t *shift)
{
	const struct mapping *range = &file->original->mapping;
	uint64_t start = range->start - file->mapping.start + file->mapping.offset;

	for (int skew = 0; copy >= 0 && original >= 0 && skew <= MAX_SKEW; skew++) {
		uint64_t offset = range->offset - (uint64_t)(skew * getpagesize());

		if (has_same_bytes(copy, start, range->end - range->start, original, offset)) {
			*shift = offset - start;
			return true;
		}
	}
	return false;
}
