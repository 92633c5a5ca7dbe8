#include "daemon/sources/jit/naming.h"

#include "daemon/sources/jit/jit_image.h"
#include "daemon/sources/jit/recall.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/sort.h"
#include "libdb/images/images.h"
#include "libimage/image.h"

#define MAX_SOURCES 2048 /* each holds two descriptors */
#define MAX_WAITING 65536
#define WRITERS_BLOCK 4096	      /* a buffer that is written out ends at a multiple of this */
#define MAX_READING_TIME (3 * SECOND) /* of all files in one slice, which samples wait for */
#define MAX_ENTRIES (4 * (size_t)JIT_MAX_ENTRIES) /* of all processes */
/* Past this many, a process starts afresh, so that those of dead code may be deleted. */
#define MAX_IMAGES 64

/* An address that was sampled before the runtime had written about it. */
struct waiting {
	uint64_t address;
	int64_t first, last;
};

struct placement {
	uint64_t key;
	uint64_t shift;
	size_t image;
};

/* A volume, open or closed. It is pinned. */
struct image {
	char id[IMAGE_ID_TEXT];
	bool is_late;
	uint32_t number; /* in this slice's tables, plus one */
	uint64_t samples;
};

struct jit_source {
	struct db_copy_lru *copy_lru;
	struct jit_files files;
	struct stat st; /* at the last reading */
	struct jit_bookmark bookmark;
	uint32_t machine;
	uint64_t rewritings;
	struct jit_index index;
	struct jit_recall recall;
	bool is_behind; /* the file says more, which may replace any entry */
	bool has_grown;
	bool is_listed, was_read, was_read_to_end, has_ended;
	struct error *trouble;
	bool was_noted;

	VEC(struct image) images;
	SET(struct placement) placements;
	/* Samples without a name go to `late`, which may get names for them afterwards. */
	struct jit_image named, late;
	size_t named_image, late_image;
	SET(struct waiting) waiting;
};

struct listed {
	struct mapped_file *file;
	struct jit_source *source;
	bool is_over;
};

struct jit_namer {
	struct worker worker;
	bool worker_was_used;
	int64_t reading_time; /* in this slice */
	VEC(struct listed) sources;
};

static atomic_uint open_sources;

struct jit_source *jit_source_open(struct db_copy_lru *copy_lru, const struct mapped_file *file)
{
	struct jit_files files;

	if (open_sources >= MAX_SOURCES || !jit_files_open(file, &files))
		return NULL;
	struct jit_source *source = ecalloc(1, sizeof(*source));

	open_sources++;
	source->copy_lru = copy_lru;
	source->files = files;
	return source;
}

static void forget_images(struct jit_source *source)
{
	vec_each(image, &source->images)
		db_image_unpin(db_copy_lru_quota(source->copy_lru), image->id);
	vec_release(&source->images);
	set_release(&source->placements);
	set_release(&source->waiting);
	jit_image_release(&source->named);
	jit_image_release(&source->late);
}

void jit_source_free(struct jit_source *source)
{
	if (!source)
		return;
	forget_images(source);
	jit_index_release(&source->index);
	jit_recall_release(&source->recall);
	jit_files_close(&source->files);
	error_free(source->trouble);
	free(source);
	open_sources--;
}

struct jit_namer *jit_namer_new(void)
{
	return ecalloc(1, sizeof(struct jit_namer));
}

void jit_namer_free(struct jit_namer *namer)
{
	vec_each(listed, &namer->sources)
		mapped_file_unref(listed->file);
	vec_release(&namer->sources);
	worker_stop(&namer->worker);
	free(namer);
}

static bool went_wrong(struct jit_source *source, struct error *err)
{
	if (err && !source->trouble && !source->was_noted)
		source->trouble = err;
	else
		error_free(err);
	return err != NULL;
}

/* So that one user's file cannot falsify another's. A file that the worker does not survive is not
 * tried again. */
static bool end_request(struct jit_namer *namer, struct jit_source *source, struct error *err)
{
	image_close(&namer->worker);
	namer->worker_was_used = true;
	if (err && err->kind != ERROR_CORRUPT)
		jit_files_close(&source->files);
	return !went_wrong(source, err);
}

static void give_up(struct jit_source *source, const char *why)
{
	went_wrong(source, error_failed("%s", why));
	jit_index_release(&source->index);
	jit_recall_release(&source->recall);
	jit_files_close(&source->files);
	source->is_behind = true;
}

static void limit_entries(struct jit_namer *namer)
{
	struct jit_source *largest = NULL;
	size_t entries = 0;

	vec_each(listed, &namer->sources) {
		entries += listed->source->index.entries.len +
			   listed->source->recall.index.entries.len;
		if (!largest || listed->source->index.entries.len > largest->index.entries.len)
			largest = listed->source;
	}
	if (entries > MAX_ENTRIES)
		give_up(largest, "all runtimes together list too many functions, and it the most");
}

static void read_file(struct jit_namer *namer, struct jit_source *source, int64_t ended_at)
{
	struct stat st;

	source->was_read = true;
	source->has_ended = ended_at != 0;
	if (went_wrong(source, jit_files_check(&source->files, ended_at, &st))) {
		fd_close(&source->files.fd);
		source->is_behind = true;
		return;
	}
	bool is_same = st.st_size == source->st.st_size &&
		       memcmp(&st.st_mtim, &source->st.st_mtim, sizeof(st.st_mtim)) == 0;
	/* A last line without a newline may be half written, unless nothing has come since. */
	bool to_end = source->files.format == JIT_MAP && (is_same || ended_at) &&
		      st.st_size % WRITERS_BLOCK;
	bool has_rest = to_end && !source->was_read_to_end &&
			source->bookmark.offset < (uint64_t)st.st_size;

	if (!st.st_size || (!source->is_behind && is_same && !has_rest))
		return;
	source->was_read_to_end = to_end;
	source->st = st;
	source->is_behind = source->has_grown = true;
	int64_t now = clock_monotonic();

	while (source->is_behind && source->files.fd >= 0 &&
	       namer->reading_time + clock_monotonic() - now <= MAX_READING_TIME) {
		scoped(jit_listing_release) struct jit_listing listing = { 0 };

		if (!end_request(namer, source,
				 jit_list(&namer->worker, source->files.fd, source->files.format,
					  to_end, &source->bookmark, &listing)))
			break;
		source->machine = listing.machine;
		source->rewritings += (listing.flags & JIT_REWRITTEN) != 0;
		source->is_behind = listing.flags & JIT_INCOMPLETE;
		jit_index_add(&source->index, &listing, now);
		if (source->is_behind && !listing.entries.len)
			give_up(source, "it goes on and on without an entry");
		limit_entries(namer);
	}
	namer->reading_time += clock_monotonic() - now;
	if (source->is_behind && ended_at)
		went_wrong(source,
			   error_failed("the process ended before all of it could be read"));
}

static struct jit_verdict judge(const struct jit_source *source, const struct waiting *sampled,
				struct time_span *span)
{
	if (source->is_behind)
		return (struct jit_verdict){ 0 };
	struct jit_verdict verdict = jit_index_find(&source->index, sampled->address,
						    sampled->first, sampled->last, span);

	if (verdict.count || !jit_recall_knows(&source->recall, sampled->address))
		return verdict;
	return jit_index_find(&source->recall.index, sampled->address, sampled->first,
			      sampled->last, span);
}

void jit_source_expect(struct jit_source *source, uint64_t address)
{
	if (source->index.times_forgotten &&
	    !judge(source, &(struct waiting){ address, INT64_MAX, INT64_MAX },
		   &(struct time_span){ 0 })
		     .count)
		jit_recall_want(&source->recall, address);
}

void jit_namer_recall(struct jit_namer *namer, struct jit_source *source)
{
	struct jit_bookmark bookmark = { 0 };
	int64_t now = clock_monotonic();

	if (source->is_behind || source->files.fd < 0 ||
	    !jit_recall_begin(&source->recall, source->index.times_forgotten + source->rewritings))
		return;
	while (!source->recall.is_read && source->recall.stretches.len &&
	       namer->reading_time + clock_monotonic() - now <= MAX_READING_TIME) {
		scoped(jit_listing_release) struct jit_listing listing = { 0 };

		if (!end_request(namer, source,
				 jit_list(&namer->worker, source->files.fd, source->files.format,
					  source->was_read_to_end, &bookmark, &listing)))
			break;
		jit_recall_add(&source->recall, &listing);
		if (!(listing.flags & JIT_INCOMPLETE))
			jit_recall_end(&source->recall);
	}
	namer->reading_time += clock_monotonic() - now;
}

static uint64_t key_of(const struct jit_source *source, const struct jit_verdict *verdict)
{
	uint64_t key = hash_word(hash_word(hash_seed, verdict->start), verdict->end);

	for (uint32_t i = 0; i < verdict->count; i++)
		key = hash_word(key, verdict->candidates[i].name_check);
	if (verdict->is_exact && source->files.format == JIT_DUMP)
		key = hash_word(hash_word(key, verdict->candidates->position), source->rewritings);
	return verdict->count ? key : 0;
}

/* Each run of addresses with one verdict gets a symbol, which must not cover the others. */
static void name_waiting(struct jit_source *source)
{
	__auto_type old = source->waiting;
	struct time_span unused = { 0 };
	uint64_t floor = 0;

	memset(&source->waiting, 0, sizeof(source->waiting));
	sort_by_key(old.at, old.len, sizeof(*old.at));
	for (size_t first = 0, end = 0; first < old.len; first = end) {
		struct jit_verdict verdict = judge(source, &old.at[end++], &unused);

		for (; end < old.len && verdict.count; end++) {
			struct jit_verdict next = judge(source, &old.at[end], &unused);

			if (key_of(source, &next) != key_of(source, &verdict))
				break;
		}
		verdict.start = MAX(verdict.start, floor);
		verdict.end = MIN(verdict.end, end < old.len ? old.at[end].address : UINT64_MAX);
		if (!verdict.count)
			set_place(&source->waiting, &old.at[first], sizeof(uint64_t));
		else if (!jit_image_find(&source->late, verdict.start, verdict.end))
			jit_image_add(&source->late, &verdict);
		floor = verdict.count ? verdict.end : old.at[first].address + 1;
	}
	set_release(&old);
}

static void store(struct jit_namer *namer, struct jit_source *source, struct jit_image *jit_image)
{
	if (jit_image->unfetched.len)
		end_request(namer, source,
			    jit_image_fetch(jit_image, &namer->worker, &source->files));
	if (jit_image->is_unstored)
		went_wrong(source, jit_image_store(jit_image, source->copy_lru, source->machine,
						   file_is_public(source->files.fd)));
}

void jit_namer_read(struct jit_namer *namer, struct mapped_file *file, struct jit_source *source)
{
	if (!source->is_listed)
		vec_add(&namer->sources, { mapped_file_ref(file), source, false });
	source->is_listed = true;
	read_file(namer, source, file->ended_at);
	if (!source->has_grown || !source->waiting.len)
		return;
	name_waiting(source);
	store(namer, source, &source->late);
	if (jit_image_is_full(&source->late)) {
		jit_image_release(&source->late);
		set_release(&source->waiting);
	}
}

static size_t begin_image(struct jit_source *source, struct jit_image *jit_image)
{
	struct image *image = vec_add(&source->images, { .is_late = jit_image == &source->late });

	jit_image_begin(jit_image);
	memcpy(image->id, jit_image->id, sizeof(image->id));
	db_image_pin(db_copy_lru_quota(source->copy_lru), image->id);
	return source->images.len - 1;
}

static struct image *place_named(struct jit_namer *namer, struct jit_source *source,
				 const struct jit_verdict *verdict, uint64_t *address)
{
	struct placement key = { .key = key_of(source, verdict), .image = SIZE_MAX };
	uint32_t at = set_place(&source->placements, &key, sizeof(key.key));
	struct placement *placement = &source->placements.at[at];

	if (placement->image == SIZE_MAX) {
		if (jit_image_is_full(&source->named)) {
			store(namer, source, &source->named);
			jit_image_release(&source->named);
		}
		if (!*source->named.id)
			source->named_image = begin_image(source, &source->named);
		placement->image = source->named_image;
		placement->shift = jit_image_add(&source->named, verdict);
	}
	*address += placement->shift;
	return &source->images.at[placement->image];
}

/* NULL if it can never get a name. */
static struct image *place_unnamed(struct jit_source *source, const struct waiting *sampled)
{
	if (source->has_ended ||
	    jit_image_find(&source->late, sampled->address, sampled->address + 1))
		return NULL;
	if (!*source->late.id)
		source->late_image = begin_image(source, &source->late);
	if (source->waiting.len < MAX_WAITING) {
		uint32_t at = set_place(&source->waiting, sampled, sizeof(sampled->address));
		struct waiting *waiting = &source->waiting.at[at];

		waiting->first = MIN(waiting->first, sampled->first);
		waiting->last = MAX(waiting->last, sampled->last);
	} else if (source->files.format == JIT_DUMP) { /* a neighbour's time need not be its own */
		return NULL;
	}
	return &source->images.at[source->late_image];
}

static uint32_t number_of(const struct jit_source *source, const struct image *image,
			  struct db_tables *tables)
{
	struct db_image entry = { .kind = DB_IMAGE_JIT,
				  .path = strpool_add(&tables->strings, JIT_PATH) };

	if (image) {
		entry.id = strpool_add(&tables->strings, image->id);
		entry.flags = (image->is_late ? DB_IMAGE_NAMES_MISSING : DB_IMAGE_ALL_SYMBOLS) |
			      (source->files.format == JIT_DUMP ? DB_IMAGE_HAS_LINES : 0U);
	}
	return set_intern(&tables->images, &entry);
}

uint32_t jit_namer_place(struct jit_namer *namer, struct jit_source *source,
			 struct db_tables *tables, uint64_t *address, int64_t time,
			 uint64_t samples, struct time_span *span)
{
	struct waiting sampled = { *address, time, time };
	struct jit_verdict verdict = judge(source, &sampled, span);
	struct image *image = verdict.count ? place_named(namer, source, &verdict, address)
					    : place_unnamed(source, &sampled);

	if (!image)
		return number_of(source, NULL, tables);
	if (!verdict.count &&
	    source->files.format == JIT_DUMP) /* each sample's time must be noted */
		span->until = MIN(span->until, time + 1);
	if (!image->number)
		image->number = number_of(source, image, tables) + 1;
	image->samples += samples;
	return image->number - 1;
}

static void end_slice(struct jit_namer *namer, struct jit_source *source, int64_t horizon)
{
	vec_each(image, &source->images) {
		if (image->number)
			db_copy_lru_warm(source->copy_lru, image->id, MAX(image->samples, 1));
		image->number = 0;
		image->samples = 0;
	}
	store(namer, source, &source->named);
	if (source->has_grown)
		jit_index_prune(&source->index, horizon);
	if (source->images.len > MAX_IMAGES)
		forget_images(source);
	source->was_read = source->has_grown = false;
}

void jit_namer_end_slice(struct jit_namer *namer, int64_t horizon, struct texts *notes)
{
	size_t kept = 0;

	vec_each(listed, &namer->sources) {
		struct jit_source *source = listed->source;
		bool had_ended = listed->file->refs == 1 || listed->file->ended_at;

		if (!source->was_read && source->waiting.len)
			jit_namer_read(namer, listed->file, source);
		listed->is_over = had_ended && (source->has_ended || !source->was_read ||
						listed->file->refs == 1);
	}
	vec_each(listed, &namer->sources) {
		struct jit_source *source = listed->source;

		end_slice(namer, source, horizon);
		source->was_noted |= error_to_note(
			error_wrap(TAKE(source->trouble), "no JIT names from %s of process %u",
				   source->files.name,
				   listed->file->candidate_pids[CANDIDATE_PROCESS]),
			notes);
		source->is_listed = !listed->is_over;
		if (listed->is_over)
			mapped_file_unref(listed->file);
		else
			namer->sources.at[kept++] = *listed;
	}
	namer->sources.len = kept;
	if (!namer->worker_was_used)
		worker_stop(&namer->worker);
	namer->worker_was_used = false;
	namer->reading_time = 0;
}
