#include "events/perfdata/recording.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"

/* A larger record is read from its file a second time, rather than copied. */
#define LARGEST_COPIED 2048
#define MAX_KINDS_NOTED 20
#define FIRST_ADDED_TYPE 64

enum item_kind {
	ITEM_RECORD,
	ITEM_LOCATION,
	ITEM_SPE
};

struct passed_over {
	uint32_t type, outcome;
	uint64_t count;
};

struct perf_counter {
	uint64_t id, tid, value;
};

struct location_item {
	uint64_t offset, size;
};

/* The head of a spooled SPE record. The record's packets follow it. */
struct spe_item {
	uint32_t tid, cpu;
};

static void pass_over(struct perf_recording *r, uint32_t type, enum perf_outcome outcome)
{
	struct passed_over key = { r->passed_over.len < 1000 ? type : 0, outcome, 0 };

	set_entry(&r->passed_over, &key, count)->count++;
}

static void count_sample(struct perf_recording *r, struct perf_attr *attr, int64_t time,
			 uint32_t cpu)
{
	attr->samples++;
	r->first_sample = MIN(r->first_sample, time);
	r->last_sample = MAX(r->last_sample, time);
	r->highest_cpu = MAX(r->highest_cpu, cpu + 1);
	r->lacks_cpus |= cpu == NO_CPU;
}

static void take_note(struct perf_recording *r, const struct perf_decoded *decoded, int64_t time)
{
	const struct record *record = &decoded->record;

	if (record->kind == RECORD_SAMPLE) {
		count_sample(r, decoded->attr, time, record->sample.cpu);
		vec_each(reading, &decoded->readings) {
			struct perf_attr *member = intmap_get(&r->facts.by_id, reading->id);

			if (member && member != decoded->attr)
				member->samples++;
		}
	} else if (record->kind == RECORD_MAP && record->mapping.inode) {
		struct perf_path *path = perf_facts_path(&r->facts, record->text);

		path->is_ambiguous |= path->inode && path->inode != record->mapping.inode;
		path->inode = record->mapping.inode;
	}
	if (record->kind == RECORD_MAP)
		r->mapped_at = MAX(r->mapped_at, time);
	r->told_of_loss |= record->kind == RECORD_LOST && !decoded->is_lost_summary;
}

static struct error *spool_item(struct perf_recording *r, struct cursor head,
				struct spool_item item)
{
	r->records++;
	r->last_record = MAX(r->last_record, item.time);
	return spool_add(r->spool, head, item);
}

static struct error *on_record(void *context, struct cursor bytes, uint64_t file_offset)
{
	struct perf_recording *r = context;
	struct perf_bytes in = { bytes, r->facts.is_big_endian };
	uint32_t type = perf_u32(&in);

	if (type >= FIRST_ADDED_TYPE) {
		uint16_t misc = perf_u16(&in);

		in.c = cursor_over(bytes.data + 8, bytes.len - 8);
		if (!perf_facts_add_record(&r->facts, type, misc, in))
			pass_over(r, type, PERF_UNKNOWN);
		return NULL;
	}
	enum perf_outcome outcome = perf_decode(&r->facts, bytes, &r->decoded);

	if (outcome == PERF_UNKNOWN || outcome == PERF_MALFORMED)
		pass_over(r, type, outcome);
	if (outcome != PERF_USED || (r->decoded.is_lost_summary && r->told_of_loss) ||
	    (r->decoded.record.kind == RECORD_SWITCH && !r->facts.spe))
		return NULL;
	/* A record without a time is sorted right after the record before it. */
	int64_t time = r->previous_time =
		r->decoded.has_time ? r->decoded.record.time : r->previous_time;
	struct location_item where = { file_offset, bytes.len };

	take_note(r, &r->decoded, time);
	if (file_offset && bytes.len > LARGEST_COPIED)
		return spool_item(r, cursor_over(&where, sizeof(where)),
				  (struct spool_item){ .time = time, .kind = ITEM_LOCATION });
	return spool_item(r, bytes, (struct spool_item){ .time = time, .kind = ITEM_RECORD });
}

static struct error *on_spe(void *context, const struct spe_record *record,
			    const struct perf_aux *from)
{
	struct perf_recording *r = context;
	struct spe_item origin = { from->tid, from->cpu };
	int64_t time = spe_time(&r->facts.spe_clock, record->ticks);

	if (!record->has_ticks || !r->facts.spe_clock.multiplier || time < 0 ||
	    time > INT64_MAX / 2) {
		texts_add_once(
			r->container.notes,
			"some SPE records have no time that can be converted, and get that of the last mapping; record with ts_enable=1");
		time = r->mapped_at;
	}
	count_sample(r, r->facts.spe, time, from->cpu);
	return spool_item(r, cursor_over(&origin, sizeof(origin)),
			  (struct spool_item){ time, ITEM_SPE, record->bytes });
}

static struct error *on_aux(void *context, const struct perf_aux *aux)
{
	struct perf_recording *r = context;

	r->foreign_aux += r->facts.spe ? 0 : aux->bytes.len;
	return r->facts.spe ? aux_streams_feed(&r->aux, aux) : NULL;
}

static void note_omissions(const struct perf_recording *r, struct texts *notes)
{
	uint64_t others = 0;

	vec_each(kind, &r->passed_over) {
		if (kind - r->passed_over.at >= MAX_KINDS_NOTED)
			others += kind->count;
		else
			texts_add(notes, "passed over %s %s record%s of type %u",
				  show_count(kind->count).text,
				  kind->outcome == PERF_UNKNOWN ? "unknown" : "malformed",
				  plural(kind->count), kind->type);
	}
	if (others)
		texts_add(notes, "passed over %s record%s of further types",
			  show_count(others).text, plural(others));
	if (r->foreign_aux)
		texts_add(
			notes,
			"passed over %s of hardware trace; 'perf inject --itrace' turns that into samples",
			show_bytes(r->foreign_aux).text);
	if (r->aux.broken)
		texts_add(notes, "passed over %s incomplete SPE record%s",
			  show_count(r->aux.broken).text, plural(r->aux.broken));
	if (r->aux.unknown)
		texts_add(notes, "passed over %s unknown SPE packet%s",
			  show_count(r->aux.unknown).text, plural(r->aux.unknown));
}

struct error *perf_recording_load(struct perf_recording *r, const char *path,
				  void (*progress)(uint64_t done, uint64_t total),
				  struct texts *notes)
{
	r->first_sample = INT64_MAX;
	r->aux = (struct aux_streams){ .context = r, .on_record = on_spe };
	r->container = (struct perf_container){ &r->facts, notes,    r,	      on_record,
						on_aux,	   progress, .fd = -1 };
	TRY(spool_open(&r->spool));
	TRY(perf_container_read(&r->container, path));
	TRY(aux_streams_finish(&r->aux));
	note_omissions(r, notes);
	return NULL;
}

static void decode_spe(struct perf_recording *r, struct cursor bytes)
{
	struct record *record = &r->decoded.record;
	struct spe_item origin;
	struct spe_record spe;

	cursor_copy(&bytes, &origin, sizeof(origin));
	spe_record_next(&bytes, &spe);
	spe_make_sample(&spe, spe_has_common_sources(r->facts.midr), record);
	/* Where CPUs are traced, perf names the thread that it started, whichever one runs. */
	if (record->tid == NO_PID && origin.cpu == NO_CPU)
		record->tid = origin.tid;
	record->sample.cpu = origin.cpu;
	record->sample.weight = MAX(r->facts.spe->period, 1);
	r->decoded.attr = r->facts.spe;
	r->decoded.readings.len = r->decoded.branches.len = 0;
}

static struct error *decode_item(struct perf_recording *r, struct spool_item item)
{
	struct location_item where;

	if (item.kind == ITEM_LOCATION) {
		cursor_copy(&item.bytes, &where, sizeof(where));
		r->fetched.len = 0;
		TRY(fd_read_at(r->container.fd, where.offset, where.size, &r->fetched));
		item.bytes = cursor_of(&r->fetched);
	}
	if (item.kind == ITEM_SPE)
		decode_spe(r, item.bytes);
	else if (perf_decode(&r->facts, item.bytes, &r->decoded) != PERF_USED ||
		 (r->decoded.record.kind == RECORD_SAMPLE && !r->decoded.attr->samples))
		return error_corrupt(
			"it changed while it was being read, or describes an event after its samples");
	r->decoded.record.time = item.time;
	return NULL;
}

/* Turns the decoded sample into a sample of the counter in `reading`. Returns false if that counter
 * has not advanced. */
static bool take_reading(struct perf_recording *r, struct perf_reading reading)
{
	struct perf_attr *attr = intmap_get(&r->facts.by_id, reading.id);
	struct record *record = &r->decoded.record;

	if (!attr || !attr->samples)
		return false;
	struct perf_counter key = { reading.id, attr->flags & ATTR_INHERIT ? record->tid : 0, 0 };
	uint64_t *last = &set_entry(&r->counters, &key, value)->value;

	record->sample.event = attr->event;
	record->sample.weight = reading.value - (reading.value >= *last ? *last : 0);
	*last = reading.value;
	return record->sample.weight;
}

struct error *perf_recording_replay(struct perf_recording *r,
				    struct error *(*visit)(void *context,
							   struct perf_decoded *decoded),
				    void *context)
{
	struct perf_decoded *decoded = &r->decoded;

	for (struct spool_item item;;) {
		TRY(spool_next(r->spool, &item));
		if (!item.bytes.len)
			return NULL;
		TRY(decode_item(r, item));
		if (decoded->record.kind == RECORD_SAMPLE)
			decoded->record.sample.event = decoded->attr->event;
		if (!decoded->readings.len)
			TRY(visit(context, decoded));
		vec_each(reading, &decoded->readings) {
			if (take_reading(r, *reading))
				TRY(visit(context, decoded));
		}
	}
}

void perf_recording_release(struct perf_recording *r)
{
	spool_close(r->spool);
	aux_streams_release(&r->aux);
	perf_decoded_release(&r->decoded);
	buf_release(&r->fetched);
	set_release(&r->passed_over);
	set_release(&r->counters);
	fd_close(&r->container.fd);
	perf_facts_release(&r->facts);
}
