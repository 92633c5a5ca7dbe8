#include "libimage/image.h"

#include <stdio.h>

#include "libbase/text/text.h"

#define LONGEST_INSTRUCTION 64
#define DEEPEST_INLINING 1024

struct error *image_open(struct worker *worker, int fd, struct image_facts *out)
{
	struct cursor reply;

	worker_forget(worker);
	worker_fit(worker, fd);
	TRY(worker_call(worker, REQUEST_OPEN, NULL, fd, &reply));
	return image_facts_decode(out, &reply);
}

void image_close(struct worker *worker)
{
	worker_forget(worker);
}

struct error *image_place(struct worker *worker, const struct symtab *sampled)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	symtab_encode(sampled, &body);
	return worker_call(worker, REQUEST_PLACE, &body, -1, &reply);
}

struct error *image_bounds(struct worker *worker, struct symtab *out)
{
	struct cursor reply;

	TRY(worker_call(worker, REQUEST_BOUNDS, NULL, -1, &reply));
	return symtab_decode(out, &reply);
}

struct error *image_bolt_names(struct worker *worker, struct symtab *out)
{
	struct cursor reply;

	TRY(worker_call(worker, REQUEST_BOLT_NAMES, NULL, -1, &reply));
	return symtab_decode(out, &reply);
}

struct error *image_symbols(struct worker *worker, struct symtab *out)
{
	struct cursor reply;

	TRY(worker_call(worker, REQUEST_SYMBOLS, NULL, -1, &reply));
	return symtab_decode(out, &reply);
}

struct error *image_classic_symbols(struct worker *worker, struct symtab *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	buf_byte(&body, 1);
	TRY(worker_call(worker, REQUEST_SYMBOLS, &body, -1, &reply));
	return symtab_decode(out, &reply);
}

struct error *image_excerpt(struct worker *worker, uint64_t address, uint64_t size,
			    struct excerpt *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	buf_varint(&body, address);
	buf_varint(&body, size);
	TRY(worker_call(worker, REQUEST_EXCERPT, &body, -1, &reply));
	snprintf(out->format, sizeof(out->format), "%s", cursor_string(&reply));
	snprintf(out->section, sizeof(out->section), "%s", cursor_string(&reply));
	out->section_end = cursor_varint(&reply);
	out->text = cursor_varint(&reply);
	out->word = cursor_byte(&reply) ? 8 : 4;
	out->is_big_endian = cursor_byte(&reply);
	struct cursor bytes = cursor_part(&reply, MIN(size, cursor_left(&reply)));

	out->bytes.len = 0;
	buf_put(&out->bytes, bytes.data, bytes.len);
	return cursor_check(&reply, "excerpt");
}

void excerpt_release(struct excerpt *excerpt)
{
	buf_release(&excerpt->bytes);
}

struct error *image_look_up(struct worker *worker, const char *name, size_t *count,
			    struct definition *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	buf_string(&body, name);
	TRY(worker_call(worker, REQUEST_LOOK_UP, &body, -1, &reply));
	*count = cursor_varint(&reply);
	out->address = cursor_varint(&reply);
	out->size = cursor_varint(&reply);
	out->kind = (enum definition_kind)cursor_index(&reply, DEFINITION_KINDS);
	return cursor_check(&reply, "definition");
}

static void decode_lines(struct cursor *c, size_t count, struct image_lines *out)
{
	VEC(uint32_t) depths = { 0 };

	strpool_decode(&out->strings, c);
	for (uint32_t left = cursor_count(c); left; left--) {
		struct source_file *file = vec_add(&out->files, { 0 });

		file->path = cursor_index(c, strpool_size(&out->strings));
		file->md5 = cursor_index(c, strpool_size(&out->strings));
	}
	vec_add(&depths, 0);
	for (uint32_t left = cursor_count(c); left; left--) {
		struct source_line *line = vec_add(&out->lines, { 0 });

		line->file = cursor_index(c, out->files.len);
		line->line = cursor_index(c, UINT32_MAX);
		line->call_site = cursor_index(c, out->lines.len);
		line->function = cursor_index(c, strpool_size(&out->strings));
		line->function_line = cursor_index(c, UINT32_MAX);
		line->discriminator = cursor_index(c, UINT32_MAX);
		uint32_t depth = depths.at[line->call_site] + 1;

		vec_add(&depths, depth);
		c->overrun |= depth > DEEPEST_INLINING;
	}
	while (out->of_address.len < count)
		vec_add(&out->of_address, cursor_index(c, out->lines.len + 1));
	vec_release(&depths);
}

static void put_addresses(struct buf *body, const uint64_t *addresses, size_t count)
{
	buf_varint(body, count);
	for (size_t i = 0; i < count; i++)
		buf_varint(body, addresses[i] - (i ? addresses[i - 1] : 0));
}

struct error *image_wants(struct worker *worker, const uint64_t *addresses, size_t count,
			  struct wants *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	put_addresses(&body, addresses, count);
	TRY(worker_call(worker, REQUEST_WANTS, &body, -1, &reply));
	buf_put(&out->bytes, reply.data, reply.len);
	for (reply = cursor_of(&out->bytes); cursor_left(&reply) && out->len <= count;) {
		struct want want = { .kind = (enum supplement)cursor_index(&reply,
									   SUPPLEMENT_COUNT) };

		want.id = cursor_string(&reply);
		want.path = cursor_string(&reply);
		want.directory = cursor_string(&reply);
		if (!reply.overrun && is_build_id(want.id))
			vec_add(out, want);
	}
	return cursor_check(&reply, "list of files from the worker");
}

void wants_release(struct wants *wants)
{
	buf_release(&wants->bytes);
	vec_release(wants);
}

struct error *image_supply(struct worker *worker, enum supplement kind, int fd)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	buf_varint(&body, kind);
	return worker_call(worker, REQUEST_SUPPLY, &body, fd, &reply);
}

struct error *image_variables(struct worker *worker, const uint64_t *addresses, size_t count,
			      struct strpool *strings, struct variable_at *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	put_addresses(&body, addresses, count);
	TRY(worker_call(worker, REQUEST_VARIABLES, &body, -1, &reply));
	for (size_t i = 0; i < count; i++) {
		out[i].name = strpool_add(strings, cursor_string(&reply));
		out[i].path = strpool_add(strings, cursor_string(&reply));
		out[i].offset = cursor_varint(&reply);
	}
	return cursor_check(&reply, "list of variables from the worker");
}

struct error *image_lines(struct worker *worker, const uint64_t *addresses, size_t count,
			  enum line_detail detail, struct image_lines *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	put_addresses(&body, addresses, count);
	buf_byte(&body, (uint8_t)detail);
	TRY(worker_call(worker, REQUEST_LINES, &body, -1, &reply));
	decode_lines(&reply, count, out);
	if (reply.overrun)
		image_lines_release(out);
	return cursor_check(&reply, "list of lines from the worker");
}

void image_lines_release(struct image_lines *lines)
{
	strpool_release(&lines->strings);
	vec_release(&lines->files);
	vec_release(&lines->lines);
	vec_release(&lines->of_address);
}

struct error *image_disassemble(struct worker *worker, uint64_t start, uint64_t size,
				enum syntax syntax, struct instructions *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	buf_varint(&body, start);
	buf_varint(&body, size);
	buf_varint(&body, syntax);
	TRY(worker_call(worker, REQUEST_DISASSEMBLE, &body, -1, &reply));
	for (uint64_t done = 0; done < size && cursor_left(&reply);) {
		uint32_t length = cursor_index(&reply, LONGEST_INSTRUCTION);

		reply.overrun |= !length;
		vec_add(out, { start + done, length, estrdup(cursor_string(&reply)) });
		done += length;
	}
	return cursor_check(&reply, "disassembly from the worker");
}

void instructions_release(struct instructions *instructions)
{
	vec_each(instruction, instructions)
		free(instruction->text);
	vec_release(instructions);
}

static struct error *request_table(struct worker *worker, const struct buf *body, struct buf *out)
{
	struct cursor reply;

	TRY(worker_call(worker, REQUEST_UNWIND, body, -1, &reply));
	buf_put(out, reply.data, reply.len);
	return NULL;
}

struct error *image_unwind_table(struct worker *worker, struct buf *out)
{
	return request_table(worker, NULL, out);
}

struct error *image_unwind_table_without_names(struct worker *worker, struct buf *out)
{
	return request_table(worker, &(struct buf){ (uint8_t[]){ 1 }, 1, 1 }, out);
}

struct error *names_demangle(struct worker *worker, const char *const *names, size_t count,
			     struct texts *out)
{
	scoped(buf_release) struct buf body = { 0 };
	struct cursor reply;

	for (size_t i = 0; i < count; i++)
		buf_string(&body, names[i]);
	TRY(worker_call(worker, REQUEST_DEMANGLE, &body, -1, &reply));
	for (size_t i = 0; i < count; i++)
		vec_add(out, estrdup(cursor_string(&reply)));
	return cursor_check(&reply, "list of names from the worker");
}
