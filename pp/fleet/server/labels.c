#include "pp/fleet/server/labels.h"

#include "libbase/text/text.h"

static const struct {
	const char *key;
	size_t offset;
} names[] = {
	{ "container=", offsetof(struct db_context, container) },
	{ "pod=", offsetof(struct db_context, pod) },
	{ "namespace=", offsetof(struct db_context, namespace) },
	{ "title=", offsetof(struct db_context, title) },
	{ "executable=", offsetof(struct db_context, executable) },
};

void labels_put(struct buf *row, const struct db_tables *tables, const struct db_context *context)
{
	scoped(buf_release) struct buf column = { 0 };

	buf_puts(&column, db_text(tables, context->labels));
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		uint32_t name = *(const uint32_t *)((const char *)context + names[i].offset);

		if (!name)
			continue;
		buf_byte(&column, 0);
		buf_puts(&column, names[i].key);
		buf_puts(&column, db_text(tables, name));
	}
	buf_varint(row, column.len);
	buf_put(row, column.data, column.len);
}

void labels_read(struct cursor *row, struct strpool *strings, struct db_context *context)
{
	struct cursor bytes = cursor_part(row, cursor_varint(row));
	scoped(buf_release) struct buf column = { 0 };

	buf_put(&column, bytes.data, bytes.len);
	buf_byte(&column, 0);
	struct cursor c = cursor_of(&column);

	context->labels = strpool_add(strings, cursor_string(&c));
	while (cursor_left(&c)) {
		const char *pair = cursor_string(&c);

		for (size_t i = 0; i < ARRAY_LEN(names); i++) {
			if (text_after(pair, names[i].key))
				*(uint32_t *)((char *)context + names[i].offset) =
					strpool_add(strings, text_after(pair, names[i].key));
		}
	}
}
