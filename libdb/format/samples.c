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
static const struct column sample_columns[] = {
	COLUMN(struct db_sample, time, ANY),	    COLUMN(struct db_sample, ip, ANY),
	COLUMN(struct db_sample, address, ANY),	    COLUMN(struct db_sample, weight, ANY),
	COLUMN(struct db_sample, image, IMAGE),	    COLUMN(struct db_sample, caller, FRAME),
	COLUMN(struct db_sample, context, CONTEXT), COLUMN(struct db_sample, tid, ANY),
	COLUMN(struct db_sample, cpu, ANY),	    COLUMN(struct db_sample, detail, DETAIL),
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

void db_samples_encode(struct db_samples *samples, struct buf *out)
{
	scoped(buf_release) struct buf payload = { 0 };

	sort_by_key(samples->at, samples->len, sizeof(*samples->at));
	buf_varint(&payload, samples->bytes.len);
	buf_put(&payload, samples->bytes.data, samples->bytes.len);
	columns_encode(LAYOUT(struct db_detail, detail_columns), samples->details.at,
		       samples->details.len, &payload);
	columns_encode(LAYOUT(struct db_sample, sample_columns), samples->at, samples->len,
		       &payload);
	block_put(out, &payload, samples->bytes.len ? BLOCK_TEXT : BLOCK_NUMBERS);
}

struct error *db_samples_decode(struct db_samples *samples, const struct db_tables *tables,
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

	buf_put(&samples->bytes, bytes.data, bytes.len);
	columns_decode_vec(&samples->details, LAYOUT(struct db_detail, detail_columns), &payload,
			   limits);
	limits[DETAIL] = samples->details.len + 1;
	columns_decode_vec(samples, LAYOUT(struct db_sample, sample_columns), &payload, limits);
	vec_each(detail, &samples->details)
		payload.overrun |= (uint64_t)detail->bytes + detail->size > bytes.len;
	TRY(cursor_check(&payload, "list of samples"));
	vec_each(sample, samples)
		sample->weight = db_true_period(tables, 0, sample->context) ?: sample->weight;
	return NULL;
}

void db_samples_release(struct db_samples *samples)
{
	vec_release(samples);
	vec_release(&samples->details);
	buf_release(&samples->bytes);
}
