#include "libdb/format/samples.h"

#include "libbase/sort.h"
#include "libdb/format/block.h"
#include "libdb/format/columns.h"
#include "libdb/format/reweigh.h"

enum limit {
	ANY,
	IMAGE,
	IMAGE_OR_NONE,
	FRAME,
	CONTEXT,
	DETAIL,
	LIMIT_COUNT
};

/* The order of each list is the stored order: append to them only. */
static const struct column tick_columns[] = {
	COLUMN(struct db_tick, time, ANY),	  COLUMN(struct db_tick, ip, ANY),
	COLUMN(struct db_tick, address, ANY),	  COLUMN(struct db_tick, weight, ANY),
	COLUMN(struct db_tick, image, IMAGE),	  COLUMN(struct db_tick, caller, FRAME),
	COLUMN(struct db_tick, context, CONTEXT), COLUMN(struct db_tick, tid, ANY),
	COLUMN(struct db_tick, cpu, ANY),	  COLUMN(struct db_tick, detail, DETAIL),
};
static const struct column detail_columns[] = {
	COLUMN(struct db_detail, data, ANY),
	COLUMN(struct db_detail, shared, ANY),
	COLUMN(struct db_detail, source, ANY),
	COLUMN(struct db_detail, latency, ANY),
	COLUMN(struct db_detail, data_address, ANY),
	COLUMN(struct db_detail, data_image, IMAGE_OR_NONE),
	COLUMN(struct db_detail, flags, ANY),
	COLUMN(struct db_detail, bytes, ANY),
	COLUMN(struct db_detail, size, ANY),
};

void db_ticks_encode(struct db_ticks *ticks, struct buf *out)
{
	scoped(buf_release) struct buf payload = { 0 };

	sort_by_key(ticks->at, ticks->len, sizeof(*ticks->at));
	buf_varint(&payload, ticks->bytes.len);
	buf_put(&payload, ticks->bytes.data, ticks->bytes.len);
	columns_encode(LAYOUT(struct db_detail, detail_columns), ticks->details.at,
		       ticks->details.len, &payload);
	columns_encode(LAYOUT(struct db_tick, tick_columns), ticks->at, ticks->len, &payload);
	block_put(out, &payload, ticks->bytes.len ? BLOCK_TEXT : BLOCK_NUMBERS);
}

struct error *db_ticks_decode(struct db_ticks *ticks, const struct db_tables *tables,
			      struct cursor *c)
{
	scoped(buf_release) struct buf scratch = { 0 };
	size_t limits[LIMIT_COUNT] = { [IMAGE] = tables->images.len,
				       [IMAGE_OR_NONE] = tables->images.len + 1,
				       [FRAME] = (size_t)tables->frame_count + 1,
				       [CONTEXT] = tables->contexts.len };
	struct cursor payload;

	TRY(block_get(c, &scratch, &payload));
	struct cursor bytes = cursor_part(&payload, cursor_varint(&payload));

	buf_put(&ticks->bytes, bytes.data, bytes.len);
	columns_decode_vec(&ticks->details, LAYOUT(struct db_detail, detail_columns), &payload,
			   limits);
	limits[DETAIL] = ticks->details.len + 1;
	columns_decode_vec(ticks, LAYOUT(struct db_tick, tick_columns), &payload, limits);
	vec_each(detail, &ticks->details)
		payload.overrun |= (uint64_t)detail->bytes + detail->size > bytes.len;
	TRY(cursor_check(&payload, "list of samples"));
	vec_each(tick, ticks)
		tick->weight = db_true_period(tables, 0, tick->context) ?: tick->weight;
	return NULL;
}

void db_ticks_release(struct db_ticks *ticks)
{
	vec_release(ticks);
	vec_release(&ticks->details);
	buf_release(&ticks->bytes);
}
