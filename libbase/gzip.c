#include "libbase/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define PIECE ((size_t)1 << 20)
#define GZIP_WINDOW (15 + 16)

void gzip_put(struct buf *out, const struct buf *bytes, bool is_hurried)
{
	z_stream stream = { .next_in = bytes->data };
	size_t left = bytes->len;

	if (deflateInit2(&stream, is_hurried ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION, Z_DEFLATED,
			 GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK)
		abort(); /* for want of memory */
	for (int state = Z_OK; state != Z_STREAM_END; out->len += PIECE - stream.avail_out) {
		size_t more = MIN(left, PIECE - stream.avail_in);

		stream.avail_in += (uInt)more;
		left -= more;
		stream.next_out = buf_room(out, PIECE);
		stream.avail_out = PIECE;
		state = deflate(&stream, left ? Z_NO_FLUSH : Z_FINISH);
	}
	deflateEnd(&stream);
}
