#include "events/perfdata/spool.h"

#include "libbase/os/file.h"
#include "libbase/os/scratch.h"
#include "libbase/sort.h"

#define RUN_SIZE (2 << 20)
#define READ_SIZE (64 << 10)

struct heading {
	int64_t time;
	uint32_t size, kind;
};

struct entry {
	int64_t time;
	size_t at;
};

/* A sorted stretch of the file. */
struct run {
	struct heading next; /* before the run is opened, only its time is set */
	uint64_t start, at, end;
	struct buf bytes;
	size_t used;
};

struct spool {
	int fd;
	uint64_t size;
	struct buf unsorted;
	VEC(struct entry) entries;
	VEC(struct run) runs;
	/* A run is opened only when its first item is due. Records are nearly in order, so few runs
	 * are open at once. */
	bool is_reading;
	size_t opened;
	VEC(struct run *) open;
	struct run *last; /* the run whose item was returned last */
};

static struct error *lacks_room(struct error *err)
{
	return err ? error_remedy(error_prefix(err, "cannot use a temporary file"),
				  "set TMPDIR to a directory with room")
		   : NULL;
}

struct error *temporary_file(int *out)
{
	const char *directory = scratch_parent();
	scoped(free_pointer) char *path = eformat("%s/everprof-XXXXXX", directory);

	*out = mkostemp(path, O_CLOEXEC);
	if (*out < 0)
		return lacks_room(error_os(errno, "%s", directory));
	unlink(path);
	return NULL;
}

struct error *spool_open(struct spool **out)
{
	int fd;

	TRY(temporary_file(&fd));
	*out = ecalloc(1, sizeof(**out));
	(*out)->fd = fd;
	return NULL;
}

static struct error *write_run(struct spool *spool)
{
	scoped(buf_release) struct buf sorted = { 0 };
	uint64_t start = spool->size;

	if (!spool->entries.len)
		return NULL;
	sort_by_key(spool->entries.at, spool->entries.len, sizeof(struct entry));
	vec_each(entry, &spool->entries) {
		struct heading heading;

		memcpy(&heading, spool->unsorted.data + entry->at, sizeof(heading));
		buf_put(&sorted, spool->unsorted.data + entry->at, sizeof(heading) + heading.size);
		if (sorted.len < READ_SIZE && entry < spool->entries.at + spool->entries.len - 1)
			continue;
		TRY(lacks_room(fd_write_all(spool->fd, sorted.data, sorted.len)));
		sorted.len = 0;
	}
	spool->size += spool->unsorted.len;
	vec_add(&spool->runs, { .next.time = spool->entries.at->time,
				.start = start,
				.at = start,
				.end = spool->size });
	spool->unsorted.len = spool->entries.len = 0;
	return NULL;
}

struct error *spool_add(struct spool *spool, struct cursor head, struct spool_item item)
{
	struct heading heading = { item.time, (uint32_t)(head.len + item.bytes.len), item.kind };

	vec_add(&spool->entries, { item.time, spool->unsorted.len });
	buf_put(&spool->unsorted, &heading, sizeof(heading));
	buf_put(&spool->unsorted, head.data, head.len);
	buf_put(&spool->unsorted, item.bytes.data, item.bytes.len);
	return spool->unsorted.len >= RUN_SIZE ? write_run(spool) : NULL;
}

static int by_next(const void *left, const void *right)
{
	const struct run *a = left;
	const struct run *b = right;

	return a->next.time != b->next.time ? COMPARE(a->next.time, b->next.time)
					    : COMPARE(a->start, b->start);
}

static struct error *buffer(struct spool *spool, struct run *run, size_t size)
{
	if (run->bytes.len - run->used >= size)
		return NULL;
	run->at -= run->bytes.len - run->used;
	run->bytes.len = run->used = 0;
	TRY(lacks_room(fd_read_at(spool->fd, run->at, MIN(MAX(size, READ_SIZE), run->end - run->at),
				  &run->bytes)));
	run->at += run->bytes.len;
	return NULL;
}

/* Moves on to the run's next item, or closes it. */
static struct error *advance(struct spool *spool, struct run *run)
{
	run->used += run->next.size;
	if (run->at == run->end && run->used == run->bytes.len) {
		buf_release(&run->bytes);
		vec_each(open, &spool->open) {
			if (*open == run)
				*open = spool->open.at[--spool->open.len];
		}
		return NULL;
	}
	TRY(buffer(spool, run, sizeof(run->next)));
	memcpy(&run->next, run->bytes.data + run->used, sizeof(run->next));
	run->used += sizeof(run->next);
	return buffer(spool, run, run->next.size);
}

struct error *spool_next(struct spool *spool, struct spool_item *out)
{
	struct run *best = NULL;

	if (!spool->is_reading) {
		spool->is_reading = true;
		TRY(write_run(spool));
		buf_release(&spool->unsorted);
		vec_release(&spool->entries);
		vec_sort(&spool->runs, by_next);
	}
	if (spool->last)
		TRY(advance(spool, TAKE(spool->last)));
	vec_each(run, &spool->open)
		best = !best || by_next(*run, best) < 0 ? *run : best;
	if (spool->opened < spool->runs.len &&
	    (!best || by_next(&spool->runs.at[spool->opened], best) < 0)) {
		best = *vec_add(&spool->open, &spool->runs.at[spool->opened++]);
		TRY(advance(spool, best));
	}
	spool->last = best;
	*out = best ? (struct spool_item){ best->next.time, best->next.kind,
					   cursor_over(best->bytes.data + best->used,
						       best->next.size) }
		    : (struct spool_item){ 0 };
	return NULL;
}

void spool_close(struct spool *spool)
{
	if (!spool)
		return;
	vec_each(run, &spool->runs)
		buf_release(&run->bytes);
	vec_release(&spool->runs);
	vec_release(&spool->open);
	vec_release(&spool->entries);
	buf_release(&spool->unsorted);
	close(spool->fd);
	free(spool);
}
