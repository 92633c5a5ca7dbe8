#include "pp/fleet/push/relay.h"

#include "libdb/format/block.h"
#include "pp/fleet/push/wire.h"

/* A request is one block: its kind as a varint, the database's id, and the fields listed here. */
enum request_kind {
	REQUEST_POSITION = 1, /* the time from which to check */
	REQUEST_BATCH,	      /* the ceiling, and the batch; the reply is empty */
};

static void begin_request(const struct sender *sender, enum request_kind kind, uint64_t number,
			  struct buf *out)
{
	buf_varint(out, kind);
	buf_put(out, sender->database, DB_ID_SIZE);
	buf_varint(out, number);
}

/* Requires the reply to be a block too, so that another web server's page is never taken for an
 * acknowledgement. */
static struct error *call(struct sender *sender, const struct buf *request, struct cursor *reply)
{
	scoped(buf_release) struct buf block = { 0 };
	struct buf *body = &sender->client->reply.body;
	struct cursor c;

	block_put(&block, request, BLOCK_TEXT);
	TRY(client_call_relay(sender->client, &block));
	c = cursor_of(body);
	c.overrun |= failed(block_get(&c, &block, reply)) || reply->data == block.data;
	return client_check(sender->client, &c);
}

struct error *relay_ask(struct sender *sender, int64_t since, struct fleet_position *out)
{
	scoped(buf_release) struct buf request = { 0 };
	struct cursor c = { 0 };

	begin_request(sender, REQUEST_POSITION, (uint64_t)since, &request);
	TRY(call(sender, &request, &c));
	out->first_day = (uint16_t)cursor_varint(&c);
	out->last = cursor_varint(&c);
	out->end = (int64_t)cursor_varint(&c);
	out->ceiling = cursor_varint(&c);
	c.overrun |= out->end < 0;
	while (cursor_left(&c)) {
		uint64_t first = cursor_varint(&c);

		vec_add(&out->gaps, { first, cursor_varint(&c) });
	}
	return client_check(sender->client, &c);
}

struct error *relay_send(struct sender *sender, const struct profile *profile, uint64_t ceiling)
{
	scoped(buf_release) struct buf request = { 0 };
	struct cursor reply = { 0 };

	begin_request(sender, REQUEST_BATCH, ceiling, &request);
	wire_encode(profile, &request);
	return call(sender, &request, &reply);
}

static struct error *answer_position(struct sender *sender, int64_t since, struct buf *reply)
{
	scoped(position_release) struct fleet_position position = { 0 };

	TRY(position_ask(sender, since, &position));
	buf_varint(reply, position.first_day);
	buf_varint(reply, position.last);
	buf_varint(reply, (uint64_t)position.end);
	buf_varint(reply, position.ceiling);
	vec_each(gap, &position.gaps) {
		buf_varint(reply, gap->first);
		buf_varint(reply, gap->last);
	}
	return NULL;
}

static struct error *take_batch(struct sender *sender, uint64_t ceiling, struct cursor *c)
{
	scoped(profile_release) struct profile profile = { 0 };

	TRY(wire_decode(c, &profile));
	return batch_send(sender, &profile, ceiling);
}

struct error *relay_answer(struct sender *sender, struct cursor request, struct buf *reply)
{
	scoped(buf_release) struct buf scratch = { 0 };
	struct cursor c;

	TRY(block_get(&request, &scratch, &c));
	uint64_t kind = cursor_varint(&c);

	cursor_copy(&c, sender->database, DB_ID_SIZE);
	uint64_t number = cursor_varint(&c);
	size_t start = block_begin(reply);

	TRY(cursor_check(&c, "request"));
	if (kind == REQUEST_POSITION)
		TRY(answer_position(sender, (int64_t)number, reply));
	else if (kind == REQUEST_BATCH)
		TRY(take_batch(sender, number, &c));
	else
		return error_remedy(error_corrupt("the relay does not know this request"),
				    "upgrade Everprof on the relay");
	block_end(reply, start);
	return NULL;
}
