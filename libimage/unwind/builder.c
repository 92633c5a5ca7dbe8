#include "libimage/unwind/builder.h"

#include "libbase/hash.h"
#include "libbase/sort.h"

#define LONGEST_EXPRESSION 128

bool builder_offset(const struct builder *b, uint64_t address, uint64_t *offset)
{
	vec_each(segment, &b->facts->segments) {
		if (address - segment->address < segment->size) {
			*offset = address - segment->address + segment->offset;
			return *offset < UINT32_MAX;
		}
	}
	return false;
}

static uint32_t intern(struct builder *b, const uint32_t *words, size_t count)
{
	size_t size = count * sizeof(*words);
	uint64_t key = hash_bytes(words, size);
	const uint32_t *known = intmap_get(&b->interned, key);

	if (known && (size_t)*known * 4 + size <= b->pool.len &&
	    memcmp(b->pool.data + (size_t)*known * 4, words, size) == 0)
		return *known;
	if (!b->pool.len)
		buf_put(&b->pool, (const uint32_t[2]){ RULE_NONE }, 8);
	if (known || b->pool.len / 4 + count > UNWIND_POOL_WORDS)
		return 0;
	uint32_t *position = ecalloc(1, sizeof(*position));

	*position = (uint32_t)(b->pool.len / 4);
	buf_put(&b->pool, words, size);
	intmap_put(&b->interned, key, position);
	return *position;
}

static bool fits(int64_t value, unsigned bits)
{
	return value >= -(INT64_C(1) << (bits - 1)) && value < INT64_C(1) << (bits - 1);
}

uint32_t builder_rule(struct builder *b, const struct draft *draft)
{
	uint32_t words[2 + MAX_REGISTERS];
	uint32_t count = 0;

	if (draft->kind == RULE_NONE || !fits(draft->base, 32))
		return 0;
	for (uint64_t left = draft->saved & ((UINT64_C(1) << b->machine->registers) - 1); left;
	     left &= left - 1) {
		uint32_t reg = (uint32_t)__builtin_ctzll(left);
		uint32_t word = reg;

		if (fits(draft->saves[reg].value, SAVE_VALUE_BITS))
			word |= (uint32_t)draft->saves[reg].kind << 6 |
				(uint32_t)draft->saves[reg].value << (32 - SAVE_VALUE_BITS);
		words[2 + count++] = htole32(word);
	}
	words[0] = htole32(draft->kind | (uint32_t)draft->flags << 4 |
			   (draft->base_register & 63U) << 12 | (draft->link & 63U) << 18 |
			   count << 24);
	words[1] = htole32((uint32_t)draft->base);
	return intern(b, words, 2 + count);
}

uint32_t builder_simple_rule(struct builder *b, enum rule_kind kind, unsigned flags)
{
	return intern(b, (const uint32_t[2]){ htole32(kind | flags << 4) }, 2);
}

uint32_t builder_expression(struct builder *b, struct cursor expression)
{
	uint32_t words[1 + LONGEST_EXPRESSION / 4] = { htole32((uint32_t)expression.len) };

	if (expression.len > LONGEST_EXPRESSION)
		return 0;
	memcpy(words + 1, expression.data, expression.len);
	return intern(b, words, 1 + (expression.len + 3) / 4);
}

struct draft draft_at_entry(const struct machine *machine, int64_t pushed)
{
	struct draft draft = { .kind = RULE_COMPUTED,
			       .base_register = machine->sp,
			       .link = machine->link,
			       .base = pushed };

	if (machine->link == machine->pc) {
		draft.base += machine->word;
		draft_save(&draft, machine->link, SAVE_AT_OFFSET, -machine->word);
	}
	return draft;
}

void builder_span(struct builder *b, uint64_t start, uint64_t end)
{
	uint32_t row = (uint32_t)b->rows.len;

	uint64_t limit = 0;

	vec_each(segment, &b->facts->segments)
		limit = MAX(limit, segment->offset + segment->size);
	end = MIN(end, MIN(limit, b->file_size));
	b->span_is_open = start < end && end < UINT32_MAX;
	if (b->span_is_open)
		vec_add(&b->spans, { start, end, row, row });
}

void builder_row(struct builder *b, uint64_t offset, uint32_t rule)
{
	if (!b->span_is_open)
		return;
	struct span *span = &b->spans.at[b->spans.len - 1];

	if (offset < span->start || offset >= span->end)
		return;
	if (span->end_row == span->first_row) {
		offset = span->start;
	} else {
		struct built_row *last = &b->rows.at[b->rows.len - 1];

		if (last->offset == offset)
			last->rule = rule;
		if (last->offset >= offset || last->rule == rule)
			return;
	}
	vec_add(&b->rows, { (uint32_t)offset, rule });
	span->end_row++;
}

void builder_cover(struct builder *b, uint64_t start, uint64_t end, uint32_t rule)
{
	builder_span(b, start, end);
	builder_row(b, start, rule);
}

const struct span *builder_next(const struct builder *b, uint64_t offset)
{
	size_t first = FIRST_WHERE(i, b->settled, b->spans.at[i].end > offset);

	return first < b->settled ? &b->spans.at[first] : NULL;
}

void builder_settle(struct builder *b)
{
	VEC(struct span) pieces = { 0 };
	uint64_t reached = 0;

	if (b->settled == b->spans.len)
		return;
	sort_by_key(b->spans.at + b->settled, b->spans.len - b->settled, sizeof(struct span));
	vec_reserve(&pieces, b->spans.len);
	size_t old = 0;

	for (size_t i = b->settled; i < b->spans.len; i++) {
		struct span rest = b->spans.at[i];

		for (rest.start = MAX(rest.start, reached); rest.start < rest.end;
		     rest.start = MAX(rest.start, reached)) {
			uint64_t limit = old < b->settled ? b->spans.at[old].start : UINT64_MAX;

			if (limit <= rest.start) {
				reached = vec_add(&pieces, b->spans.at[old++])->end;
			} else {
				reached = MIN(rest.end, limit);
				vec_add(&pieces, rest)->end = reached;
			}
		}
	}
	while (old < b->settled)
		vec_add(&pieces, b->spans.at[old++]);
	free(b->spans.at);
	b->spans.at = pieces.at;
	b->spans.cap = pieces.cap;
	b->settled = b->spans.len = pieces.len;
	b->span_is_open = false;
}

struct writing {
	struct buf pages, rows;
	uint32_t rule;
};

static void write_row(struct writing *w, uint64_t offset, uint32_t rule)
{
	if (rule == w->rule)
		return;
	while (w->pages.len / 4 <= offset >> UNWIND_PAGE_BITS)
		buf_le32(&w->pages, (uint32_t)(w->rows.len / 4));
	buf_le32(&w->rows,
		 rule << UNWIND_PAGE_BITS | (uint32_t)(offset % (1U << UNWIND_PAGE_BITS)));
	w->rule = rule;
}

static void write_span(const struct builder *b, const struct span *span, struct writing *w)
{
	uint32_t row = span->first_row;
	uint32_t rule = 0;

	for (; row < span->end_row && b->rows.at[row].offset <= span->start; row++)
		rule = b->rows.at[row].rule;
	write_row(w, span->start, rule);
	for (; row < span->end_row && b->rows.at[row].offset < span->end; row++)
		write_row(w, b->rows.at[row].offset, b->rows.at[row].rule);
	if (span + 1 == b->spans.at + b->spans.len || span[1].start != span->end)
		write_row(w, span->end, 0);
}

void builder_finish(struct builder *b, struct buf *out)
{
	struct writing w = { 0 };

	builder_settle(b);
	buf_room(&w.rows, (b->rows.len + b->spans.len) * 4);
	vec_each(span, &b->spans)
		write_span(b, span, &w);
	buf_le32(out, UNWIND_VERSION);
	buf_le32(out, (b->machine ? b->machine->elf | (uint32_t)b->machine->word << 16 : 0) |
			      (uint32_t)b->may_improve << 24);
	buf_le32(out, (uint32_t)(w.pages.len / 4));
	buf_le32(out, (uint32_t)(w.rows.len / 4));
	buf_le32(&w.pages, (uint32_t)(w.rows.len / 4));
	buf_put(out, w.pages.data, w.pages.len);
	buf_put(out, w.rows.data, w.rows.len);
	buf_put(out, b->pool.data, b->pool.len);
	buf_release(&w.pages);
	buf_release(&w.rows);
}

void builder_release(struct builder *b)
{
	intmap_each(slot, &b->interned)
		free(slot->value);
	intmap_release(&b->interned);
	vec_release(&b->spans);
	vec_release(&b->rows);
	buf_release(&b->pool);
}
