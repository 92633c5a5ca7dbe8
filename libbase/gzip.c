#include "libbase/gzip.h"

#define ZLIB_CONST
#include <zlib.h>

#define CHUNK ((size_t)1 << 20)
#define GZIP_WINDOW (15 + 16)

void gzip_put(struct buf *out, const struct buf *bytes, bool is_hurried)
{
	z_stream stream = { .next_in = bytes->data };
	size_t left = bytes->len;

	if (deflateInit2(&stream, is_hurried ? Z_BEST_SPEED : Z_DEFAULT_COMPRESSION, Z_DEFLATED,
			 GZIP_WINDOW, 8, Z_DEFAULT_STRATEGY) != Z_OK)
		abort(); /* out of memory */
	for (int state = Z_OK; state != Z_STREAM_END; out->len += CHUNK - stream.avail_out) {
		size_t more = MIN(left, CHUNK - stream.avail_in);

		stream.avail_in += (uInt)more;
		left -= more;
		stream.next_out = buf_room(out, CHUNK);
		stream.avail_out = CHUNK;
		state = deflate(&stream, left ? Z_NO_FLUSH : Z_FINISH);
	}
	deflateEnd(&stream);
}
