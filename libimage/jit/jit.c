#include "libimage/jit/jit.h"

void jit_entry_encode(const struct jit_entry *entry, struct buf *out)
{
	buf_varint(out, entry->start);
	buf_varint(out, entry->position);
	buf_varint(out, entry->lines_position);
	buf_varint(out, (uint64_t)entry->time);
	buf_varint(out, entry->size);
	buf_varint(out, entry->name_check);
}

struct jit_entry jit_entry_decode(struct cursor *c)
{
	struct jit_entry entry = { .start = cursor_varint(c) };

	entry.position = cursor_varint(c);
	entry.lines_position = cursor_varint(c);
	entry.time = (int64_t)(cursor_varint(c) & INT64_MAX);
	entry.size = (uint32_t)cursor_varint(c);
	entry.name_check = (uint32_t)cursor_varint(c);
	c->overrun |= entry.start + entry.size <= entry.start;
	return entry;
}

struct error *jit_list(struct worker *worker, int fd, enum jit_format format, bool to_end,
		       struct jit_bookmark *bookmark, struct jit_listing *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	buf_varint(&body, to_end ? JIT_LIST_TO_END : JIT_LIST);
	buf_varint(&body, format);
	buf_varint(&body, bookmark->offset);
	buf_varint(&body, bookmark->check);
	TRY(worker_call(worker, REQUEST_JIT, &body, fd, &reply));
	for (uint32_t left = cursor_index(&reply, JIT_MAX_LISTED + 1); left; left--)
		vec_add(&out->entries, jit_entry_decode(&reply));
	out->flags = (uint32_t)cursor_varint(&reply);
	out->machine = cursor_index(&reply, UINT16_MAX);
	struct jit_bookmark next = { .offset = cursor_varint(&reply) };

	next.check = (uint32_t)cursor_varint(&reply);
	TRY(cursor_check(&reply, "list of JIT code from the worker"));
	*bookmark = next;
	return NULL;
}

void jit_listing_release(struct jit_listing *listing)
{
	vec_release(&listing->entries);
}

static void take_bytes(struct cursor *c, size_t max, struct buf *out)
{
	struct cursor part = cursor_part(c, cursor_index(c, max + 1));

	buf_put(out, part.data, part.len);
}

struct error *jit_fetch(struct worker *worker, int fd, enum jit_format format,
			const struct jit_entry *entries, size_t count, bool with_code,
			struct jit_function *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	buf_varint(&body, JIT_FETCH);
	buf_varint(&body, format);
	buf_varint(&body, with_code);
	for (size_t i = 0; i < count; i++)
		jit_entry_encode(&entries[i], &body);
	TRY(worker_call(worker, REQUEST_JIT, &body, fd, &reply));
	for (size_t i = 0; i < count; i++) {
		const char *name = cursor_string(&reply);

		out[i] =
			(struct jit_function){ .start = entries[i].start, .size = entries[i].size };
		out[i].name = *name ? estrndup(name, JIT_LONGEST_NAME) : NULL;
		take_bytes(&reply, JIT_LARGEST_CODE, &out[i].code);
		take_bytes(&reply, JIT_LARGEST_CODE, &out[i].lines);
		if (out[i].code.len != entries[i].size)
			buf_release(&out[i].code);
	}
	return cursor_check(&reply, "JIT code from the worker");
}

void jit_function_release(struct jit_function *function)
{
	free(TAKE(function->name));
	buf_release(&function->code);
	buf_release(&function->lines);
}

struct error *jit_unwind_table(struct worker *worker, int fd, struct unwind_table *out)
{
	scoped(buf_release) struct buf bytes = { 0 };
	struct cursor reply;

	buf_varint(&bytes, JIT_UNWIND);
	buf_varint(&bytes, JIT_DUMP);
	TRY(worker_call(worker, REQUEST_JIT, &bytes, fd, &reply));
	uint64_t base = cursor_varint(&reply);

	bytes.len = 0;
	buf_put(&bytes, reply.data + reply.at, cursor_left(&reply));
	TRY(unwind_table_open(&bytes, out));
	out->base = base;
	return NULL;
}
