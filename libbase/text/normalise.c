/* Cleans up text that was saved by an editor or pasted from a web page. */
#include <iconv.h>

#include "libbase/text/text.h"

static struct error *decode_utf16(struct buf *text)
{
	scoped(buf_release) struct buf wide = *text;
	iconv_t decoder = iconv_open("UTF-8", "UTF-16");
	size_t room = 2 * wide.len;
	char *from = (char *)wide.data;

	*text = (struct buf){ 0 };
	char *to = (char *)buf_room(text, room);

	if ((intptr_t)decoder != -1) {
		iconv(decoder, &from, &wide.len, &to, &room);
		iconv_close(decoder);
	}
	text->len = (size_t)(to - (char *)text->data);
	return wide.len ? error_remedy(error_usage("it cannot be decoded"), "save it as UTF-8")
			: NULL;
}

struct error *text_normalise(struct buf *text)
{
	static const char *const swaps[][2] = {
		{ "\r\n", "\n" },  { "\r", "\n" },    { "\ufeff", "" },	  { "\u200b", "" },
		{ "\u00a0", " " }, { "\u202f", " " }, { "\u201c", "\"" }, { "\u201d", "\"" },
		{ "\u2018", "'" }, { "\u2019", "'" }, { "\u2013", "-" },  { "\x1a", "" },
	};

	if (text_after(buf_text(text), "\xff\xfe") || text_after(buf_text(text), "\xfe\xff"))
		TRY(decode_utf16(text));
	if (strlen(buf_text(text)) != text->len)
		return error_remedy(error_usage("it is not text"), "save it as UTF-8");
	scoped(buf_release) struct buf old = *text;

	*text = (struct buf){ 0 };
	for (const char *at = buf_text(&old); *at;) {
		size_t i = 0;

		while (i < ARRAY_LEN(swaps) && !text_after(at, swaps[i][0]))
			i++;
		if (i < ARRAY_LEN(swaps)) {
			buf_puts(text, swaps[i][1]);
			at += strlen(swaps[i][0]);
		} else {
			buf_byte(text, (uint8_t)*at++);
		}
	}
	return NULL;
}
