#include "pp/view/page.h"

#include <nettle/base64.h>

/* The text before the packet, and the text after it. */
static const unsigned char opening[] = {
#include "page-opening.inc"
};
static const unsigned char closing[] = {
#include "page-closing.inc"
};

void page_write(const struct buf *packet, struct buf *out)
{
	size_t size = BASE64_ENCODE_RAW_LENGTH(packet->len);

	buf_put(out, opening, sizeof(opening));
	if (size)
		base64_encode_raw((char *)buf_room(out, size), packet->len, packet->data);
	out->len += size;
	buf_put(out, closing, sizeof(closing));
}
