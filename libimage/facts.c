#include "libimage/facts.h"

#include <stdio.h>

bool is_build_id(const char *text)
{
	size_t len = strspn(text, "0123456789abcdef");

	return len > 2 && len <= (size_t)2 * LONGEST_BUILD_ID && !text[len];
}

bool image_address(const struct image_facts *facts, uint64_t offset, uint64_t *address)
{
	vec_each(segment, &facts->segments) {
		if (offset - segment->offset < segment->size) {
			*address = offset - segment->offset + segment->address;
			return true;
		}
	}
	return false;
}

void image_facts_encode(const struct image_facts *facts, struct buf *out)
{
	buf_string(out, facts->build_id);
	buf_string(out, facts->debuglink);
	buf_varint(out, facts->debuglink_crc);
	buf_varint(out, facts->flags);
	buf_varint(out, facts->segments.len);
	vec_each(segment, &facts->segments) {
		buf_varint(out, segment->offset);
		buf_varint(out, segment->size);
		buf_varint(out, segment->address);
	}
}

struct error *image_facts_decode(struct image_facts *facts, struct cursor *c)
{
	image_facts_release(facts);
	snprintf(facts->build_id, sizeof(facts->build_id), "%s", cursor_string(c));
	snprintf(facts->debuglink, sizeof(facts->debuglink), "%s", cursor_string(c));
	facts->debuglink_crc = (uint32_t)cursor_varint(c);
	facts->flags = (uint32_t)cursor_varint(c);
	for (uint32_t count = cursor_index(c, MAX_SEGMENTS + 1); count; count--) {
		struct segment *segment = vec_add(&facts->segments, { 0 });

		segment->offset = cursor_varint(c);
		segment->size = cursor_varint(c);
		segment->address = cursor_varint(c);
	}
	if (c->overrun)
		image_facts_release(facts);
	return cursor_check(c, "description of an image");
}

void image_facts_release(struct image_facts *facts)
{
	vec_release(&facts->segments);
	*facts = (struct image_facts){ 0 };
}
