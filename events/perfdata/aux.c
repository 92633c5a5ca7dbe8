#include "events/perfdata/aux.h"

/* perf pads each buffer to a multiple of eight bytes. Only the offset of the next buffer shows how
 * much padding there was. */
#define MAX_PADDING 7
#define PC_HEADER 0xb0

struct aux_stream {
	struct perf_aux from;
	struct buf pending;
	uint64_t end; /* the stream offset after the last byte received */
};

static struct error *deliver(struct aux_streams *streams, struct aux_stream *stream,
			     size_t held_back)
{
	struct buf *pending = &stream->pending;
	struct cursor c = cursor_over(pending->data, pending->len - MIN(pending->len, held_back));
	struct spe_record record;

	while (spe_record_next(&c, &record)) {
		streams->broken += record.skipped + !record.has_pc;
		streams->unknown += record.unknown;
		if (record.has_pc)
			TRY(streams->on_record(streams->context, &record, &stream->from));
	}
	while (cursor_left(&c) && !c.data[c.at])
		c.at++;
	pending->len -= c.at;
	if (c.at)
		memmove(pending->data, pending->data + c.at, pending->len);
	return NULL;
}

static struct error *break_off(struct aux_streams *streams, struct aux_stream *stream)
{
	TRY(deliver(streams, stream, 0));
	streams->broken += stream->pending.len > 0;
	stream->pending.len = 0;
	return NULL;
}

/* Whether the bytes begin with a new record. After a truncated buffer, the offsets continue, but
 * the record that was cut off does not. */
static bool starts_afresh(struct cursor bytes)
{
	struct spe_record record;

	return bytes.len && *bytes.data == PC_HEADER && spe_record_next(&bytes, &record) &&
	       !record.unknown && !record.skipped;
}

static struct error *begin_buffer(struct aux_streams *streams, struct aux_stream *stream,
				  const struct perf_aux *piece)
{
	uint64_t padding = stream->end - piece->offset;
	bool goes_on = padding <= MAX_PADDING;

	for (; goes_on && padding && stream->pending.len &&
	       !stream->pending.data[stream->pending.len - 1];
	     padding--)
		stream->pending.len--;
	TRY((goes_on || !piece->offset) && !starts_afresh(piece->bytes)
		    ? deliver(streams, stream, 0)
		    : break_off(streams, stream));
	stream->from = *piece;
	stream->end = piece->offset;
	return NULL;
}

struct error *aux_streams_feed(struct aux_streams *streams, const struct perf_aux *piece)
{
	struct aux_stream *stream = intmap_get(&streams->by_number, piece->stream);

	if (!stream) {
		stream = ecalloc(1, sizeof(*stream));
		intmap_put(&streams->by_number, piece->stream, stream);
	}
	if (piece->is_first)
		TRY(begin_buffer(streams, stream, piece));
	buf_put(&stream->pending, piece->bytes.data, piece->bytes.len);
	stream->end += piece->bytes.len;
	return deliver(streams, stream, MAX_PADDING);
}

struct error *aux_streams_finish(struct aux_streams *streams)
{
	intmap_each(slot, &streams->by_number)
		TRY(break_off(streams, slot->value));
	return NULL;
}

void aux_streams_release(struct aux_streams *streams)
{
	intmap_each(slot, &streams->by_number) {
		buf_release(&((struct aux_stream *)slot->value)->pending);
		free(slot->value);
	}
	intmap_release(&streams->by_number);
}
