#include "daemon/identify/locate.h"

#include <sys/mman.h>

#include "daemon/track/snapshot.h"
#include "libbase/clock.h"
#include "libbase/file.h"

/* Gives false for a stamp from another clock, which tells nothing. */
static bool as_monotonic(struct timespec stamp, int64_t *out)
{
	int64_t now = clock_wall();

	if (stamp.tv_sec > now / SECOND + 1 || stamp.tv_sec < 0)
		return false;
	*out = timespec_ns(stamp) - (now - clock_monotonic());
	return true;
}

static bool stamp_precedes_sample(struct timespec stamp, const struct mapped_file *file)
{
	int64_t time;

	return !as_monotonic(stamp, &time) || time <= file->sampled_at;
}

bool unchanged_since_sample(const struct stat *st, const struct mapped_file *file)
{
	struct timespec tick = { 0 };
	int64_t time;

	/* File times lag by up to a tick, or two, so a change that seems to precede the samples may
	 * have followed them. It did not if the file was still running that much later. */
	clock_getres(CLOCK_REALTIME_COARSE, &tick);
	return !as_monotonic(st->st_ctim, &time) ||
	       (time <= file->sampled_at && time + 2 * timespec_ns(tick) <= file->last_sampled_at);
}

/* On overlayfs and btrfs, stat() gives other numbers than mapping records do. Mapping the file
 * ourselves shows the numbers that a record would have. */
static bool maps_as(int path_fd, const struct mapping *wanted)
{
	scoped(fd_close) int fd = file_reopen(path_fd);
	scoped(buf_release) struct buf text = { 0 };
	void *probe = fd < 0 ? MAP_FAILED : mmap(NULL, 1, PROT_NONE, MAP_PRIVATE, fd, 0);

	if (probe == MAP_FAILED)
		return false;
	error_free(file_read(AT_FDCWD, "/proc/self/maps", (size_t)64 << 20, &text));
	munmap(probe, 1);
	for (char *rest = buf_text(&text), *line; (line = strsep(&rest, "\n"));) {
		struct mapping found;

		if (maps_line_parse(line, false, &found) && found.start == (uintptr_t)probe)
			return found.device == wanted->device && found.inode == wanted->inode;
	}
	return false;
}

static int try_path(const struct mapped_file *file, const char *path, bool through_process,
		    struct stat *st)
{
	scoped(fd_close) int fd = open(path, O_PATH | O_CLOEXEC);
	const struct mapping *mapping = &file->mapping;

	if (fd < 0 || fstat(fd, st) != 0 || !S_ISREG(st->st_mode))
		return -1;
	/* The inode could not be reused before the sample, being mapped. After it, it may have been
	 * reused or overwritten, unless the process holds it still: then a later change time only
	 * shows that it was renamed or deleted. */
	if (!unchanged_since_sample(st, file) &&
	    !(through_process && stamp_precedes_sample(st->st_mtim, file)))
		return -1;
	if ((st->st_dev == mapping->device && st->st_ino == mapping->inode) || maps_as(fd, mapping))
		return fd_take(&fd);
	return -1;
}

int locate_mapped_file(const struct mapped_file *file, struct stat *st)
{
	scoped(texts_release) struct texts paths = { 0 };
	int fd = try_path(file, file->raw_path, false, st);

	if (fd >= 0)
		return fd;
	/* The first needs CAP_SYS_ADMIN. */
	texts_add(&paths, "/proc/%u/map_files/%" PRIx64 "-%" PRIx64, file->sampled_tid,
		  file->mapping.start, file->mapping.end);
	texts_add(&paths, "/proc/%u/exe", file->sampled_tid);
	texts_add(&paths, "/proc/%u/root%s", file->sampled_tid, file->raw_path);
	for (size_t i = 0; i < paths.len && fd < 0; i++)
		fd = try_path(file, paths.at[i], i < 2, st);
	return fd;
}
