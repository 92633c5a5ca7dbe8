#include "events/sampler/merge.h"

#include "events/record/decode.h"
#include "libbase/hash.h"
#include "libbase/sort.h"

#define MAX_FAMILIAR 16384
#define FEW_RECORDS 64
#define MOST_PIECES (2 << 20)

struct waiting_record {
	int64_t time; /* the key for sorting */
	uint64_t arrival;
	uint64_t sample_type;
	bool is_of_returns;
	size_t at, size; /* in merge->bytes; size 0 marks the start of a gap */
};

static int by_time(const void *left, const void *right)
{
	const struct waiting_record *a = left;
	const struct waiting_record *b = right;

	return a->time != b->time ? COMPARE(a->time, b->time) : COMPARE(a->arrival, b->arrival);
}

/* Records with equal times keep their order. */
static void sort_waiting(struct merge *merge)
{
	if (merge->waiting.len <= FEW_RECORDS)
		vec_sort(&merge->waiting, by_time);
	else
		sort_by_key(merge->waiting.at, merge->waiting.len, sizeof(*merge->waiting.at));
}

static void enqueue(struct merge *merge, int64_t time, const struct stream *stream,
		    struct cursor bytes)
{
	vec_add(&merge->waiting, { time, merge->arrivals++, stream->sample_type,
				   stream->has_returns, merge->bytes.len, bytes.len });
	buf_put(&merge->bytes, bytes.data, bytes.len);
}

/* Ends a round of reading. Returns whether the ring was full. */
static bool end_round(struct stream *stream)
{
	bool full = ring_is_full(&stream->ring, LARGEST_RECORD + stream->copy);

	stream->is_crowded = full || ring_is_full(&stream->ring, stream->ring.size / 8);

	stream->was_full |= full;
	ring_end(&stream->ring);
	return full;
}

static void note_file(struct merge *merge, const struct mapping *mapping)
{
	uint64_t hash = hash_word(hash_word(hash_seed, mapping->device), mapping->inode);

	if (merge->familiar.len >= MAX_FAMILIAR)
		intmap_release(&merge->familiar);
	merge->new_files += !intmap_put(&merge->familiar, hash, merge);
}

static void copy_mapping_records(struct merge *merge, struct stream *stream)
{
	struct ring *ring = &stream->ring;
	int64_t gap_start = INT64_MAX;
	struct record record;

	ring_begin(ring);
	for (struct cursor bytes; (bytes = ring_peek(ring)).len; ring_skip(ring, bytes.len)) {
		if (!record_decode(bytes.data, bytes.len, stream->sample_type, &record))
			continue;
		if (record.kind == RECORD_LOST) {
			stream->lost += record.lost;
			if (!stream->gap_is_known)
				gap_start = MIN(gap_start, stream->last_time);
		} else {
			enqueue(merge, record.time, stream, bytes);
			stream->last_time = record.time;
		}
		if (record.kind == RECORD_MAP && merge->looks_ahead)
			note_file(merge, &record.mapping);
		stream->gap_is_known = false;
	}
	/* The kernel reports a loss only with its next record, which may be long in coming. */
	if (end_round(stream)) {
		gap_start = MIN(gap_start, stream->last_time);
		stream->gap_is_known = true; /* the next RECORD_LOST is about this same gap */
	}
	if (gap_start != INT64_MAX)
		enqueue(merge, gap_start, stream, cursor_over(NULL, 0));
}

/* A piece that goes on from the last one is joined to it. */
static void add_piece(struct stream *stream, uint64_t address, struct cursor bytes)
{
	struct buf *pieces = &stream->pieces;
	uint64_t last[2] = { 0 };

	if (pieces->len > MOST_PIECES)
		return;
	if (pieces->len)
		memcpy(last, pieces->data + stream->last_piece, sizeof(last));
	if (!last[0] || last[0] + last[1] != address) {
		stream->last_piece = pieces->len;
		last[0] = address;
		last[1] = 0;
		buf_put(pieces, last, sizeof(last));
	}
	last[1] += bytes.len;
	memcpy(pieces->data + stream->last_piece, last, sizeof(last));
	buf_put(pieces, bytes.data, bytes.len);
}

/* Decodes the stream's next sample into stream->next. */
static void advance(struct stream *stream)
{
	for (;; ring_skip(&stream->ring, stream->next_size)) {
		struct cursor bytes = ring_peek(&stream->ring);

		stream->next_size = bytes.len;
		if (!bytes.len)
			break;
		if (!record_decode(bytes.data, bytes.len, stream->sample_type, &stream->next))
			stream->lost++;
		else if (stream->next.kind == RECORD_SAMPLE && !stream->spe.data)
			break;
		else if (stream->next.kind == RECORD_LOST)
			stream->lost += stream->next.lost;
		else if (stream->next.kind == RECORD_THROTTLE)
			stream->throttled++;
		else if (stream->next.kind == RECORD_PIECE)
			add_piece(stream, stream->next.piece.address, stream->next.piece.bytes);
		if (stream->next.kind == RECORD_LOST) /* their sample may be what was lost */
			stream->pieces.len = 0;
	}
	if (stream->spe.data)
		stream->next_size = spe_area_peek(&stream->spe, &stream->next, &stream->lost);
	stream->next.sample.cpu = stream->cpu;
	stream->next.sample.event = stream->event;
	stream->next.sample.pieces = cursor_of(&stream->pieces);
	stream->next.sample.is_in_ring = !stream->pieces.len;
	if (stream->is_shed)
		stream->next.sample.stack = STACK_SHED;
	uint64_t period =
		stream->next.time < stream->period_changed ? stream->former_period : stream->period;

	if (period)
		stream->next.sample.weight = period;
}

static void step(struct stream *stream)
{
	stream->samples++;
	stream->pieces.len = 0;
	stream->weight += stream->next.sample.weight;
	if (stream->spe.data)
		spe_area_skip(&stream->spe, stream->next_size);
	else
		ring_skip(&stream->ring, stream->next_size);
	advance(stream);
}

/* Returns the next sample of a borrowing stream, with its stack if the lender has it. Both streams
 * see every occurrence and report their losses before their next sample, so they number the
 * occurrences alike. */
static const struct record *with_stack(struct stream *stream)
{
	struct stream *lender = stream - 1;
	uint64_t number = stream->samples + stream->lost;

	while (lender->next_size && lender->samples + lender->lost < number)
		step(lender);
	bool is_same = lender->next_size && lender->samples + lender->lost == number &&
		       lender->next.tid == stream->next.tid &&
		       lender->next.sample.ip == stream->next.sample.ip;

	return is_same ? &lender->next : &stream->next;
}

/* Delivers the samples up to `limit`, and returns the time of the earliest that remains. */
static int64_t deliver_samples(struct stream *streams, size_t count, int64_t limit,
			       const struct record_sink *sink)
{
	int64_t earliest = INT64_MAX;

	for (struct stream *stream = streams; stream < streams + count; stream++) {
		if (!stream->has_samples || stream->lends)
			continue;
		while (stream->next_size && stream->next.time <= limit) {
			sink->record(sink->context,
				     stream->borrows ? with_stack(stream) : &stream->next);
			step(stream);
		}
		if (stream->next_size)
			earliest = MIN(earliest, stream->next.time);
	}
	return earliest;
}

static void deliver_waiting(struct merge *merge, const struct waiting_record *waiting,
			    const struct record_sink *sink)
{
	struct record record;

	if (!waiting->size && waiting->is_of_returns) {
		sink->record(sink->context,
			     &(struct record){ .kind = RECORD_ON_CPU, .time = waiting->time });
		return;
	}
	if (!waiting->size) {
		/* One resync covers every gap that was noticed before it. */
		if (waiting->arrival >= merge->resynced_at) {
			sink->record(sink->context, &(struct record){ .kind = RECORD_LOST,
								      .time = waiting->time });
			merge->known_from = sink->gap(sink->context);
			merge->resynced_at = merge->arrivals;
		}
		return;
	}
	record_decode(merge->bytes.data + waiting->at, waiting->size, waiting->sample_type,
		      &record);
	if (waiting->time >= merge->known_from || record.kind == RECORD_CGROUP ||
	    record.kind == RECORD_BPF || record.kind == RECORD_ON_CPU)
		sink->record(sink->context, &record);
}

static void forget_delivered(struct merge *merge, size_t delivered)
{
	struct buf kept = { 0 };

	merge->waiting.len -= delivered;
	for (size_t i = 0; i < merge->waiting.len; i++) {
		struct waiting_record *waiting = &merge->waiting.at[i];

		*waiting = merge->waiting.at[delivered + i];
		if (waiting->size)
			buf_put(&kept, merge->bytes.data + waiting->at, waiting->size);
		waiting->at = kept.len - waiting->size;
	}
	merge->bytes.len = 0;
	buf_put(&merge->bytes, kept.data, kept.len);
	buf_release(&kept);
}

static void take_in(struct merge *merge, struct stream *streams, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		if (!streams[i].has_samples)
			copy_mapping_records(merge, &streams[i]);
	}
}

enum mapping_news merge_look_ahead(struct merge *merge, struct stream *streams, size_t count)
{
	uint64_t files = merge->new_files;
	uint64_t arrivals = merge->arrivals;

	merge->looks_ahead = true;
	take_in(merge, streams, count);
	return merge->new_files > files	    ? NEW_FILE
	       : merge->arrivals > arrivals ? FAMILIAR_FILES
					    : NO_RECORDS;
}

void merge_drain(struct merge *merge, struct stream *streams, size_t count, int64_t horizon,
		 const struct record_sink *sink)
{
	int64_t earliest_sample = 0;
	size_t delivered = 0;

	/* Samples first: whatever mapping a sample needs was reported before the sample was taken,
	 * so it is among the mapping records that are read afterwards. */
	for (size_t i = 0; i < count; i++) {
		if (streams[i].has_samples) {
			ring_begin(&streams[i].ring);
			if (streams[i].spe.data)
				spe_area_take(&streams[i].spe, streams[i].ring.control);
			advance(&streams[i]);
		}
	}
	take_in(merge, streams, count);
	sort_waiting(merge);
	for (; delivered < merge->waiting.len; delivered++) {
		const struct waiting_record *waiting = &merge->waiting.at[delivered];

		if (waiting->time > horizon)
			break;
		if (earliest_sample < waiting->time)
			earliest_sample = deliver_samples(streams, count, waiting->time - 1, sink);
		deliver_waiting(merge, waiting, sink);
	}
	deliver_samples(streams, count, horizon, sink);
	if (sink->end_round)
		sink->end_round(sink->context);
	for (size_t i = 0; i < count; i++) {
		if (streams[i].has_samples)
			end_round(&streams[i]);
		if (!streams[i].pieces.len)
			buf_release(&streams[i].pieces);
	}
	forget_delivered(merge, delivered);
}

void merge_release(struct merge *merge)
{
	intmap_release(&merge->familiar);
	vec_release(&merge->waiting);
	buf_release(&merge->bytes);
}
