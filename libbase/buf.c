#include "libbase/buf.h"

#include <stdio.h>

void buf_printf(struct buf *buf, const char *format, ...)
{
	for (size_t room = 128;;) {
		va_list args;

		va_start(args, format);
		int len = vsnprintf((char *)buf_room(buf, room), room, format, args);
		va_end(args);
		if (len < 0)
			return;
		if ((size_t)len < room) {
			buf->len += (size_t)len;
			return;
		}
		room = (size_t)len + 1;
	}
}

char *buf_text(struct buf *buf)
{
	*buf_room(buf, 1) = 0;
	return (char *)buf->data;
}

void buf_release(struct buf *buf)
{
	free(buf->data);
	*buf = (struct buf){ 0 };
}
