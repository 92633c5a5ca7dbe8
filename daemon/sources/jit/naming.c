#include "daemon/sources/jit/naming.h"

#include "daemon/sources/jit/jit_image.h"
#include "daemon/sources/jit/recall.h"
#include "daemon/threads/budget.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/sort.h"
#include "libdb/images/images.h"
#include "libimage/image.h"

#define MAX_PROCESSES 2048 /* each holds two descriptors */
#define MAX_WAITING 65536
#define WRITERS_BLOCK 4096	      /* a buffer that is written out ends at a multiple of this */
#define MAX_READING_TIME (3 * SECOND) /* for all files in one slice; samples wait for it */
#define MAX_LAST_READING_TIME \
	(15 * SECOND) /* for a process that has ended, and has no next slice */
#define WORKER_MEMORY (UINT64_C(64) << 20)
#define BYTES_PER_FUNCTION 256 /* without its code and lines */
/* Past this many images, a process starts afresh, so that the images of dead code may be
 * deleted. */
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

/* One of a process's JIT images, still growing or complete. It is pinned in the database. */
struct image {
	char id[IMAGE_ID_TEXT];
	bool is_late;
	uint32_t number; /* in this slice's tables, plus one */
	uint64_t samples;
};

struct jit_process {
	struct frame_capture capture;
	struct db_copy_lru *copy_lru;
	struct jit_files files;
	struct stat st; /* the file's state when it was last read */
	struct jit_bookmark bookmark;
	uint32_t machine;
	uint64_t rewritings;
	struct jit_index index;
	struct jit_recall recall;
	bool is_behind; /* the file has unread entries, which may replace any entry */
	bool has_grown, distrusts_map, buffers_dump;
	int64_t newest; /* the time of the last entry that was read */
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
	struct jit_process *process;
	bool is_over;
};

struct jit_namer {
	struct frame_source source;
	struct db_copy_lru *copy_lru;
	struct worker worker;
	const struct jit_recording *recording; /* or NULL */
	bool worker_was_used;
	int64_t reading_time; /* in this slice */
	VEC(struct listed) processes;
};

static atomic_uint open_processes;

static struct jit_namer *namer_of(const struct frame_capture *capture)
{
	return (struct jit_namer *)capture->source;
}

static bool detect(const struct mapped_file *file)
{
	return file->kind == DB_IMAGE_JIT && !file->original;
}

static struct frame_capture *open_process(struct frame_source *source,
					  const struct mapped_file *file)
{
	const struct jit_recording *recording = ((struct jit_namer *)source)->recording;
	struct jit_files files;

	if (open_processes >= MAX_PROCESSES ||
	    !(recording ? jit_files_open_recorded(recording, file, &files)
			: jit_files_open(file, &files)))
		return NULL;
	struct jit_process *process = ecalloc(1, sizeof(*process));

	open_processes++;
	process->capture.source = source;
	process->copy_lru = ((struct jit_namer *)source)->copy_lru;
	process->files = files;
	return &process->capture;
}

static void forget_images(struct jit_process *process)
{
	vec_each(image, &process->images)
		db_image_unpin(db_copy_lru_quota(process->copy_lru), image->id);
	vec_release(&process->images);
	set_release(&process->placements);
	set_release(&process->waiting);
	jit_image_release(&process->named);
	jit_image_release(&process->late);
}

static void close_process(struct frame_capture *capture)
{
	struct jit_process *process = (struct jit_process *)capture;

	forget_images(process);
	jit_index_release(&process->index);
	jit_recall_release(&process->recall);
	jit_files_close(&process->files);
	error_free(process->trouble);
	free(process);
	open_processes--;
}

static void destroy(struct frame_source *source)
{
	struct jit_namer *namer = (struct jit_namer *)source;

	vec_each(listed, &namer->processes)
		mapped_file_unref(listed->file);
	vec_release(&namer->processes);
	worker_stop(&namer->worker);
	free(namer);
}

static bool went_wrong(struct jit_process *process, struct error *err)
{
	if (err && !process->trouble && !process->was_noted)
		process->trouble = err;
	else
		error_free(err);
	return err != NULL;
}

/* Ends the worker's child, so that one user's file cannot falsify another's names. A file that
 * kills the worker is not tried again. */
static bool end_request(struct jit_namer *namer, struct jit_process *process, struct error *err)
{
	image_close(&namer->worker);
	namer->worker_was_used = true;
	if (err && err->kind != ERROR_CORRUPT)
		jit_files_close(&process->files);
	return !went_wrong(process, err);
}

static void give_up(struct jit_process *process, const char *why)
{
	went_wrong(process, error_failed("%s", why));
	jit_index_release(&process->index);
	jit_recall_release(&process->recall);
	jit_files_close(&process->files);
	process->is_behind = true;
}

static size_t memory_of(const struct jit_process *process)
{
	return (process->index.entries.len + process->recall.index.entries.len) *
		       (sizeof(struct jit_entry) + sizeof(uint64_t)) +
	       (process->named.functions.len + process->late.functions.len) * BYTES_PER_FUNCTION +
	       process->named.code_size + process->late.code_size +
	       (process->waiting.len + process->placements.len) * 2 * sizeof(struct waiting);
}

static void limit_memory(struct jit_namer *namer)
{
	struct jit_process *largest = NULL;
	size_t memory = 0;

	vec_each(listed, &namer->processes) {
		memory += memory_of(listed->process);
		if (!largest || listed->process->index.entries.len > largest->index.entries.len)
			largest = listed->process;
	}
	if (largest && memory > budget_share(BUDGET_JIT)) {
		memory -= memory_of(largest);
		give_up(largest,
			"all runtimes together list too many functions for --max-memory, and this one lists the most");
		memory += memory_of(largest);
	}
	budget_set(BUDGET_JIT, memory);
}

/* The memory goes back at the end of the slice. Returns false if there is none to be had. */
static bool borrow_memory(struct jit_namer *namer)
{
	if (!namer->worker.memory)
		namer->worker.memory =
			budget_borrow(WORKER_MEMORY, WORKER_MEMORY, MAX_READING_TIME);
	return namer->worker.memory;
}

static bool may_read(struct jit_namer *namer, const struct jit_process *process, int64_t begun)
{
	return budget_used(BUDGET_JIT) <= budget_limit(BUDGET_JIT) && borrow_memory(namer) &&
	       namer->reading_time + clock_monotonic() - begun <=
		       (process->has_ended ? MAX_LAST_READING_TIME : MAX_READING_TIME);
}

static void read_file(struct jit_namer *namer, struct jit_process *process, int64_t ended_at)
{
	struct stat st;

	process->was_read = true;
	process->has_ended = ended_at != 0;
	if (went_wrong(process, jit_files_check(&process->files, ended_at, &st))) {
		fd_close(&process->files.fd);
		process->is_behind = true;
		return;
	}
	bool is_same = st.st_size == process->st.st_size &&
		       memcmp(&st.st_mtim, &process->st.st_mtim, sizeof(st.st_mtim)) == 0;
	/* A last line without a newline may be half written, unless nothing has come since. */
	bool to_end = process->files.format == JIT_MAP &&
		      (is_same || ended_at || process->files.is_recorded) &&
		      st.st_size % WRITERS_BLOCK;
	bool has_rest = to_end && !process->was_read_to_end &&
			process->bookmark.offset < (uint64_t)st.st_size;

	if (!st.st_size || (!process->is_behind && is_same && !has_rest))
		return;
	process->was_read_to_end = to_end;
	process->st = st;
	process->is_behind = process->has_grown = true;
	int64_t now = clock_monotonic();

	while (process->is_behind && process->files.fd >= 0 && may_read(namer, process, now)) {
		scoped(jit_listing_release) struct jit_listing listing = { 0 };

		if (!end_request(namer, process,
				 jit_list(&namer->worker, process->files.fd, process->files.format,
					  to_end, &process->bookmark, &listing)))
			break;
		process->machine = listing.machine;
		process->rewritings += (listing.flags & JIT_REWRITTEN) != 0;
		process->is_behind = listing.flags & JIT_INCOMPLETE;
		bool is_timeless = process->files.is_inherited || process->files.has_other_clock ||
				   (process->files.is_recorded && process->files.format == JIT_MAP);

		for (size_t i = 0; is_timeless && i < listing.entries.len; i++)
			listing.entries.at[i].time = 0;
		if (listing.entries.len)
			process->newest = listing.entries.at[listing.entries.len - 1].time;
		jit_index_add(&process->index, &listing, is_timeless ? 1 : now);
		if (process->is_behind && !listing.entries.len)
			give_up(process, "a long stretch of it goes by without an entry");
		limit_memory(namer);
	}
	namer->reading_time += clock_monotonic() - now;
	if (process->is_behind && ended_at)
		went_wrong(process,
			   error_failed("the process ended before all of it could be read"));
}

/* Returns the time from which the runtime may have replaced code without having written so. */
static int64_t written_until(const struct jit_process *process)
{
	bool is_buffered = process->buffers_dump && process->files.format == JIT_DUMP &&
			   process->st.st_size % WRITERS_BLOCK == 0;

	return is_buffered ? process->newest : INT64_MAX;
}

static struct jit_verdict judge(const struct jit_process *process, const struct waiting *sampled,
				struct time_span *span)
{
	if (process->is_behind || (process->distrusts_map && process->files.format == JIT_MAP))
		return (struct jit_verdict){ 0 };
	int64_t until = written_until(process);

	if (sampled->last >= until) {
		span->from = MAX(span->from, until);
		return (struct jit_verdict){ 0 };
	}
	span->until = MIN(span->until, until);
	struct jit_verdict verdict = jit_index_find(&process->index, sampled->address,
						    sampled->first, sampled->last, span);

	if (verdict.count || !jit_recall_knows(&process->recall, sampled->address))
		return verdict;
	return jit_index_find(&process->recall.index, sampled->address, sampled->first,
			      sampled->last, span);
}

static void expect(struct frame_capture *capture, uint64_t address)
{
	struct jit_process *process = (struct jit_process *)capture;

	int64_t time = written_until(process) - 1;

	if (process->index.times_forgotten &&
	    !judge(process, &(struct waiting){ address, time, time }, &(struct time_span){ 0 })
		     .count)
		jit_recall_want(&process->recall, address);
}

/* Reads again the expected entries that the index has had to forget. That happens only with a very
 * long file. */
static void recall(struct frame_capture *capture)
{
	struct jit_process *process = (struct jit_process *)capture;
	struct jit_namer *namer = namer_of(capture);
	struct jit_bookmark bookmark = { 0 };
	int64_t now = clock_monotonic();

	if (process->is_behind || process->files.fd < 0 ||
	    !jit_recall_begin(&process->recall,
			      process->index.times_forgotten + process->rewritings))
		return;
	while (!process->recall.is_read && process->recall.stretches.len &&
	       may_read(namer, process, now)) {
		scoped(jit_listing_release) struct jit_listing listing = { 0 };

		if (!end_request(namer, process,
				 jit_list(&namer->worker, process->files.fd, process->files.format,
					  process->was_read_to_end, &bookmark, &listing)))
			break;
		jit_recall_add(&process->recall, &listing);
		if (!(listing.flags & JIT_INCOMPLETE))
			jit_recall_end(&process->recall);
	}
	namer->reading_time += clock_monotonic() - now;
}

static uint64_t key_of(const struct jit_process *process, const struct jit_verdict *verdict)
{
	uint64_t key = hash_word(hash_word(hash_seed, verdict->start), verdict->end);

	for (uint32_t i = 0; i < verdict->count; i++)
		key = hash_word(key, verdict->candidates[i].name_check);
	if (verdict->is_exact && process->files.format == JIT_DUMP)
		key = hash_word(hash_word(key, verdict->candidates->position), process->rewritings);
	return verdict->count ? key : 0;
}

/* Each run of addresses with one verdict gets a symbol, which must not cover the others. */
static void name_waiting(struct jit_process *process)
{
	__auto_type old = process->waiting;
	struct time_span unused = { 0 };
	uint64_t floor = 0;

	memset(&process->waiting, 0, sizeof(process->waiting));
	sort_by_key(old.at, old.len, sizeof(*old.at));
	for (size_t first = 0, end = 0; first < old.len; first = end) {
		struct jit_verdict verdict = judge(process, &old.at[end++], &unused);

		for (; end < old.len && verdict.count; end++) {
			struct jit_verdict next = judge(process, &old.at[end], &unused);

			if (key_of(process, &next) != key_of(process, &verdict))
				break;
		}
		verdict.start = MAX(verdict.start, floor);
		verdict.end = MIN(verdict.end, end < old.len ? old.at[end].address : UINT64_MAX);
		if (!verdict.count)
			set_find_or_add(&process->waiting, &old.at[first], sizeof(uint64_t));
		else if (!jit_image_find(&process->late, verdict.start, verdict.end))
			jit_image_add(&process->late, &verdict);
		floor = verdict.count ? verdict.end : old.at[first].address + 1;
	}
	set_release(&old);
}

static void store(struct jit_namer *namer, struct jit_process *process, struct jit_image *jit_image)
{
	if (jit_image->unfetched.len) {
		borrow_memory(namer); /* names that were promised are fetched even without */
		end_request(namer, process,
			    jit_image_fetch(jit_image, &namer->worker, &process->files));
	}
	if (jit_image->is_unstored)
		went_wrong(process, jit_image_store(jit_image, process->copy_lru, process->machine,
						    file_is_public(process->files.fd)));
}

static void begin_slice(struct frame_capture *capture, struct mapped_file *file)
{
	struct jit_process *process = (struct jit_process *)capture;
	struct jit_namer *namer = namer_of(capture);

	if (!process->is_listed)
		vec_add(&namer->processes, { mapped_file_ref(file), process, false });
	process->is_listed = true;
	process->distrusts_map = file->distrusts_map;
	process->buffers_dump = file->buffers_dump;
	read_file(namer, process, file->ended_at);
	if (!process->has_grown || !process->waiting.len)
		return;
	name_waiting(process);
	store(namer, process, &process->late);
	if (jit_image_is_full(&process->late)) {
		jit_image_release(&process->late);
		set_release(&process->waiting);
	}
}

static size_t begin_image(struct jit_process *process, struct jit_image *jit_image)
{
	struct image *image = vec_add(&process->images, { .is_late = jit_image == &process->late });

	jit_image_begin(jit_image);
	memcpy(image->id, jit_image->id, sizeof(image->id));
	db_image_pin(db_copy_lru_quota(process->copy_lru), image->id);
	return process->images.len - 1;
}

static struct image *place_named(struct jit_namer *namer, struct jit_process *process,
				 const struct jit_verdict *verdict, uint64_t *address)
{
	struct placement key = { .key = key_of(process, verdict), .image = SIZE_MAX };
	uint32_t at = set_find_or_add(&process->placements, &key, sizeof(key.key));
	struct placement *placement = &process->placements.at[at];

	if (placement->image == SIZE_MAX) {
		if (jit_image_is_full(&process->named)) {
			store(namer, process, &process->named);
			jit_image_release(&process->named);
		}
		if (!*process->named.id)
			process->named_image = begin_image(process, &process->named);
		placement->image = process->named_image;
		placement->shift = jit_image_add(&process->named, verdict);
	}
	*address += placement->shift;
	return &process->images.at[placement->image];
}

/* Returns NULL if the address can never get a name. */
static struct image *place_unnamed(struct jit_process *process, const struct waiting *sampled)
{
	if (process->has_ended ||
	    jit_image_find(&process->late, sampled->address, sampled->address + 1))
		return NULL;
	if (!*process->late.id)
		process->late_image = begin_image(process, &process->late);
	if (process->waiting.len < MAX_WAITING) {
		uint32_t at = set_find_or_add(&process->waiting, sampled, sizeof(sampled->address));
		struct waiting *waiting = &process->waiting.at[at];

		waiting->first = MIN(waiting->first, sampled->first);
		waiting->last = MAX(waiting->last, sampled->last);
	} else if (process->files.format == JIT_DUMP) { /* its time may differ from a neighbour's */
		return NULL;
	}
	return &process->images.at[process->late_image];
}

static uint32_t number_of(const struct jit_process *process, const struct image *image,
			  struct db_tables *tables)
{
	struct db_image entry = { .kind = DB_IMAGE_JIT,
				  .path = strpool_add(&tables->strings, JIT_PATH) };

	if (image) {
		entry.id = strpool_add(&tables->strings, image->id);
		entry.flags = (image->is_late ? DB_IMAGE_NAMES_MISSING : DB_IMAGE_ALL_SYMBOLS) |
			      (process->files.format == JIT_DUMP ? DB_IMAGE_HAS_LINES : 0U);
	}
	return set_intern(&tables->images, &entry);
}

static uint32_t name_address(struct frame_capture *capture, struct db_tables *tables,
			     uint64_t *address, int64_t time, uint64_t samples,
			     struct time_span *span)
{
	struct jit_process *process = (struct jit_process *)capture;
	struct jit_namer *namer = namer_of(capture);
	struct waiting sampled = { *address, time, time };
	struct jit_verdict verdict = judge(process, &sampled, span);
	struct image *image = verdict.count ? place_named(namer, process, &verdict, address)
					    : place_unnamed(process, &sampled);

	if (!image)
		return number_of(process, NULL, tables);
	if (!verdict.count &&
	    process->files.format == JIT_DUMP) /* each sample's time must be noted */
		span->until = MIN(span->until, time + 1);
	if (!image->number)
		image->number = number_of(process, image, tables) + 1;
	image->samples += samples;
	return image->number - 1;
}

static void end_process_slice(struct jit_namer *namer, struct jit_process *process, int64_t horizon)
{
	vec_each(image, &process->images) {
		if (image->number)
			db_copy_lru_warm(process->copy_lru, image->id, MAX(image->samples, 1));
		image->number = 0;
		image->samples = 0;
	}
	store(namer, process, &process->named);
	if (process->has_grown)
		jit_index_prune(&process->index, horizon);
	if (process->images.len > MAX_IMAGES)
		forget_images(process);
	process->was_read = process->has_grown = false;
}

static void end_slice(struct frame_source *source, int64_t horizon, struct texts *notes)
{
	struct jit_namer *namer = (struct jit_namer *)source;
	size_t kept = 0;

	vec_each(listed, &namer->processes) {
		struct jit_process *process = listed->process;
		bool had_ended = listed->file->refs == 1 || listed->file->ended_at;

		if (!process->was_read && process->waiting.len)
			begin_slice(&process->capture, listed->file);
		listed->is_over = had_ended && (process->has_ended || !process->was_read ||
						listed->file->refs == 1);
	}
	vec_each(listed, &namer->processes) {
		struct jit_process *process = listed->process;

		end_process_slice(namer, process, horizon);
		process->was_noted |= error_to_note(
			error_wrap(TAKE(process->trouble), "no JIT names from %s of process %u",
				   process->files.name,
				   listed->file->candidate_pids[CANDIDATE_PROCESS]),
			notes);
		process->is_listed = !listed->is_over;
		if (listed->is_over)
			mapped_file_unref(listed->file);
		else
			namer->processes.at[kept++] = *listed;
	}
	namer->processes.len = kept;
	if (!namer->worker_was_used)
		worker_stop(&namer->worker);
	if (namer->worker.memory)
		budget_return(namer->worker.memory);
	namer->worker.memory = 0;
	limit_memory(namer);
	namer->worker_was_used = false;
	namer->reading_time = 0;
}

struct frame_source *jit_frame_source_new(struct db_copy_lru *copy_lru,
					  const struct jit_recording *recording)
{
	struct jit_namer *namer = ecalloc(1, sizeof(*namer));

	namer->copy_lru = copy_lru;
	namer->recording = recording;
	namer->source = (struct frame_source){
		.detect = detect,
		.capture = open_process,
		.release = close_process,
		.begin_slice = begin_slice,
		.expect = expect,
		.prepare = recall,
		.name = name_address,
		.end_slice = end_slice,
		.destroy = destroy,
	};
	return &namer->source;
}
