#include "libdb/format/tables.h"

#include "libbase/clock.h"
#include "libbase/sort.h"
#include "libdb/format/columns.h"

#define MAX_FRAMES (UINT32_C(1) << 26)

enum limit {
	ANY,
	STRING,
	SETUP,
	SLICE,
	IMAGE,
	LIMIT_COUNT
};

/* The order of each list is the stored order: append to them only. */
static const struct column image_columns[] = {
	COLUMN(struct db_image, id, STRING),	    COLUMN(struct db_image, kind, ANY),
	COLUMN(struct db_image, path, STRING),	    COLUMN(struct db_image, build_id, STRING),
	COLUMN(struct db_image, debuglink, STRING), COLUMN(struct db_image, debuglink_crc, ANY),
	COLUMN(struct db_image, flags, ANY),
};
static const struct column context_columns[] = {
	COLUMN(struct db_context, event, STRING),      COLUMN(struct db_context, app, STRING),
	COLUMN(struct db_context, comm, STRING),       COLUMN(struct db_context, cgroup, STRING),
	COLUMN(struct db_context, pid, ANY),	       COLUMN(struct db_context, tid, ANY),
	COLUMN(struct db_context, cpu, ANY),	       COLUMN(struct db_context, labels, STRING),
	COLUMN(struct db_context, container, STRING),  COLUMN(struct db_context, pod, STRING),
	COLUMN(struct db_context, namespace, STRING),  COLUMN(struct db_context, title, STRING),
	COLUMN(struct db_context, executable, STRING),
};
static const struct column setup_columns[] = {
	COLUMN(struct db_setup, run, ANY),	  COLUMN(struct db_setup, host, STRING),
	COLUMN(struct db_setup, boot_id, STRING), COLUMN(struct db_setup, cgroup, STRING),
	COLUMN(struct db_setup, command, STRING), COLUMN(struct db_setup, flags, ANY),
	COLUMN(struct db_setup, cpus, ANY),	  COLUMN(struct db_setup, nodes, STRING),
};
static const struct column slice_columns[] = {
	COLUMN(struct db_slice, first, ANY),	 COLUMN(struct db_slice, last, ANY),
	COLUMN(struct db_slice, start, ANY),	 COLUMN(struct db_slice, end, ANY),
	COLUMN(struct db_slice, monotonic, ANY), COLUMN(struct db_slice, covered, ANY),
	COLUMN(struct db_slice, setup, SETUP),	 COLUMN(struct db_slice, mark, STRING),
	COLUMNS(struct db_slice, counters),
};
static const struct column stats_columns[] = {
	COLUMN(struct db_event_stats, slice, SLICE),
	COLUMN(struct db_event_stats, event, STRING),
	COLUMN(struct db_event_stats, frequency, ANY),
	COLUMN(struct db_event_stats, period, ANY),
	COLUMN(struct db_event_stats, samples, ANY),
	COLUMN(struct db_event_stats, weight, ANY),
	COLUMN(struct db_event_stats, cpu_ns, ANY),
	COLUMN(struct db_event_stats, throttled, ANY),
	COLUMN(struct db_event_stats, skipped, ANY),
	COLUMN(struct db_event_stats, omitted, ANY),
	COLUMNS(struct db_event_stats, lost),
	COLUMN(struct db_event_stats, enabled_ns, ANY),
	COLUMN(struct db_event_stats, running_ns, ANY),
	COLUMN(struct db_event_stats, flags, ANY),
};
static const struct column section_columns[] = {
	COLUMN(struct db_section, file, STRING),
	COLUMN(struct db_section, offset, ANY),
	COLUMN(struct db_section, size, ANY),
};
static const struct column frame_columns[] = {
	COLUMN(struct db_frame, address, ANY),
	COLUMN(struct db_frame, image, IMAGE),
	COLUMN(struct db_frame, caller, ANY),
};

#define ENCODE(vec, columns) columns_encode(LAYOUT(*(vec)->at, columns), (vec)->at, (vec)->len, out)
#define DECODE(vec, columns) columns_decode_vec(vec, LAYOUT(*(vec)->at, columns), c, limits)

void db_tables_encode(const struct db_tables *tables, struct buf *out)
{
	strpool_encode(&tables->strings, out);
	buf_varint(out, tables->level);
	buf_varint(out, tables->frames.len ?: tables->frame_count);
	ENCODE(&tables->images, image_columns);
	ENCODE(&tables->sections, section_columns);
	ENCODE(&tables->contexts, context_columns);
	ENCODE(&tables->setups, setup_columns);
	ENCODE(&tables->slices, slice_columns);
	ENCODE(&tables->event_stats, stats_columns);
}

void db_frames_encode(const struct db_tables *tables, struct buf *out)
{
	ENCODE(&tables->frames, frame_columns);
}

static bool begins_with_hash(const char *text)
{
	return strspn(text, "0123456789abcdef") == DB_HASH_DIGITS;
}

bool db_image_id_is_safe(const char *id)
{
	return !*id || (begins_with_hash(id) &&
			(!id[DB_HASH_DIGITS] ||
			 (id[DB_HASH_DIGITS] == '-' && begins_with_hash(id + DB_HASH_DIGITS + 1) &&
			  !id[DB_ID_TEXT - 1])));
}

bool db_same_content(const struct db_tables *tables, const struct db_image *a,
		     const struct db_image *b)
{
	return a->id == b->id ||
	       strncmp(db_text(tables, a->id), db_text(tables, b->id), DB_HASH_DIGITS) == 0;
}

uint32_t db_content_hash(struct db_tables *tables, const struct db_image *image)
{
	const char *id = db_text(tables, image->id);
	scoped(free_pointer) char *hash = strchr(id, '-') ? estrndup(id, DB_HASH_DIGITS) : NULL;

	return hash ? strpool_add(&tables->strings, hash) : image->id;
}

/* Ids and file names become paths, so they must not lead outside their directory. */
static bool names_are_safe(const struct db_tables *tables)
{
	vec_each(image, &tables->images) {
		if (!db_image_id_is_safe(db_text(tables, image->id)))
			return false;
	}
	vec_each(section, &tables->sections) {
		if (strchr(db_text(tables, section->file), '/'))
			return false;
	}
	return true;
}

static bool slices_are_sane(const struct db_tables *tables)
{
	for (size_t i = 1; i < tables->event_stats.len; i++) {
		if (tables->event_stats.at[i].slice < tables->event_stats.at[i - 1].slice)
			return false;
	}
	vec_each(slice, &tables->slices) {
		if (slice->start < 0 || slice->end < slice->start || slice->end > DB_LATEST_TIME ||
		    slice->covered < 0 || slice->covered > slice->end - slice->start)
			return false;
	}
	return true;
}

struct error *db_tables_decode(struct db_tables *tables, struct cursor *c)
{
	size_t limits[LIMIT_COUNT] = { 0 };

	strpool_decode(&tables->strings, c);
	limits[STRING] = strpool_size(&tables->strings);
	tables->level = cursor_index(c, DB_LEVEL_COUNT);
	tables->frame_count = cursor_index(c, MAX_FRAMES);
	DECODE(&tables->images, image_columns);
	DECODE(&tables->sections, section_columns);
	DECODE(&tables->contexts, context_columns);
	DECODE(&tables->setups, setup_columns);
	limits[SETUP] = tables->setups.len;
	DECODE(&tables->slices, slice_columns);
	limits[SLICE] = tables->slices.len;
	DECODE(&tables->event_stats, stats_columns);
	c->overrun = c->overrun || tables->sections.len != tables->images.len ||
		     !names_are_safe(tables) || !slices_are_sane(tables);
	return cursor_check(c, "index");
}

struct error *db_frames_decode(struct db_tables *tables, struct cursor *c)
{
	const size_t limits[LIMIT_COUNT] = { [IMAGE] = tables->images.len };

	DECODE(&tables->frames, frame_columns);
	c->overrun |= tables->frames.len != tables->frame_count;
	scoped(free_pointer) uint16_t *depths = ecalloc(tables->frames.len + 1, sizeof(*depths));

	for (size_t i = 0; i < tables->frames.len && !c->overrun; i++) {
		uint32_t caller = tables->frames.at[i].caller;

		c->overrun = caller > i || depths[caller] == DB_DEEPEST_STACK;
		depths[i + 1] = c->overrun ? 0 : (uint16_t)(depths[caller] + 1);
	}
	if (c->overrun)
		vec_release(&tables->frames);
	return cursor_check(c, "table of callers");
}

void db_tables_release(struct db_tables *tables)
{
	strpool_release(&tables->strings);
	set_release(&tables->images);
	set_release(&tables->contexts);
	set_release(&tables->setups);
	set_release(&tables->frames);
	vec_release(&tables->slices);
	vec_release(&tables->event_stats);
	vec_release(&tables->sections);
	vec_release(&tables->corrections);
	tables->frame_count = 0;
}

uint32_t db_copy_text(struct db_tables *to, const struct db_tables *from, uint32_t number)
{
	return strpool_add(&to->strings, db_text(from, number));
}

static void copy_texts(struct db_tables *to, const struct db_tables *from, void *entry,
		       const struct layout *layout)
{
	for (size_t i = 0; i < layout->count; i++) {
		uint32_t *member = (void *)((char *)entry + layout->columns[i].offset);

		if (layout->columns[i].limit == STRING)
			*member = db_copy_text(to, from, *member);
	}
}

uint32_t db_copy_image(struct db_tables *to, const struct db_tables *from, struct db_image image)
{
	copy_texts(to, from, &image, LAYOUT(image, image_columns));
	return set_intern(&to->images, &image);
}

uint32_t db_copy_setup(struct db_tables *to, const struct db_tables *from, struct db_setup setup)
{
	copy_texts(to, from, &setup, LAYOUT(setup, setup_columns));
	return set_intern(&to->setups, &setup);
}

struct db_context db_context_in(struct db_tables *to, const struct db_tables *from,
				struct db_context context)
{
	copy_texts(to, from, &context, LAYOUT(context, context_columns));
	return context;
}

uint32_t db_copy_context(struct db_tables *to, const struct db_tables *from,
			 struct db_context context)
{
	context = db_context_in(to, from, context);
	return set_intern(&to->contexts, &context);
}

size_t db_first_stats(const struct db_tables *tables, uint32_t slice)
{
	return FIRST_WHERE(i, tables->event_stats.len, tables->event_stats.at[i].slice >= slice);
}

static void add_stats(struct db_tables *to, struct db_event_stats more)
{
	for (size_t at = db_first_stats(to, more.slice); at < to->event_stats.len; at++) {
		struct db_event_stats *sum = &to->event_stats.at[at];

		if (sum->event != more.event)
			continue;
		sum->samples += more.samples;
		sum->weight += more.weight;
		sum->cpu_ns += more.cpu_ns;
		sum->throttled += more.throttled;
		sum->skipped += more.skipped;
		sum->omitted += more.omitted;
		sum->enabled_ns += more.enabled_ns;
		sum->running_ns += more.running_ns;
		sum->flags &= more.flags;
		for (size_t cause = 0; cause < DB_LOSS_COUNT; cause++)
			sum->lost[cause] += more.lost[cause];
		return;
	}
	vec_add(&to->event_stats, more);
}

uint32_t db_copy_slice(struct db_tables *to, const struct db_tables *from, uint32_t number,
		       bool merge)
{
	struct db_slice slice = from->slices.at[number];

	slice.setup = db_copy_setup(to, from, from->setups.at[slice.setup]);
	slice.mark = db_copy_text(to, from, slice.mark);
	slice.counters[DB_PRESSURE] = db_slice_pressure(&slice);
	if (merge) {
		const struct db_slice *earlier = &to->slices.at[--to->slices.len];

		slice.first = earlier->first;
		slice.start = earlier->start;
		slice.monotonic = earlier->monotonic;
		slice.covered = duration_sum(slice.covered, earlier->covered);
		for (size_t i = 0; i < DB_COUNTER_COUNT; i++)
			slice.counters[i] += earlier->counters[i];
	}
	vec_add(&to->slices, slice);
	for (size_t at = db_first_stats(from, number);
	     at < from->event_stats.len && from->event_stats.at[at].slice == number; at++) {
		struct db_event_stats stats = from->event_stats.at[at];

		stats.slice = (uint32_t)to->slices.len - 1;
		stats.event = db_copy_text(to, from, stats.event);
		add_stats(to, stats);
	}
	return (uint32_t)to->slices.len - 1;
}
