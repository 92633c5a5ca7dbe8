#include "libimage/digest.h"

#include <nettle/md5.h>
#include <nettle/sha2.h>
#include <nettle/version.h>

#include "libbase/file.h"
#include "libbase/text.h"

#define LARGEST_IMAGE (INT64_C(8) << 30)
#define CHUNK ((size_t)128 << 10)

#if NETTLE_VERSION_MAJOR >= 4
#define FINISH(digest, state, out) digest(state, out)
#else
#define FINISH(digest, state, out) digest(state, sizeof(out), out)
#endif

static void finish_id(struct sha256_ctx *state, char id[IMAGE_ID_TEXT])
{
	uint8_t digest[SHA256_DIGEST_SIZE];

	FINISH(sha256_digest, state, digest);
	text_hex(digest, IMAGE_ID_TEXT / 2, id);
}

struct error *image_id_of_file(int fd, char id[IMAGE_ID_TEXT])
{
	scoped(buf_release) struct buf chunk = { 0 };
	struct sha256_ctx state;
	struct stat st;

	if (fstat(fd, &st) != 0)
		return error_os(errno, "cannot read");
	if (st.st_size > LARGEST_IMAGE)
		return error_failed("larger than the limit of %s", show_bytes(LARGEST_IMAGE).text);
	sha256_init(&state);
	for (uint64_t at = 0; at < (uint64_t)st.st_size; at += chunk.len) {
		chunk.len = 0;
		TRY(fd_read_at(fd, at, MIN((uint64_t)st.st_size - at, CHUNK), &chunk));
		sha256_update(&state, chunk.len, chunk.data);
	}
	finish_id(&state, id);
	return NULL;
}

void image_id_of_bytes(const void *bytes, size_t len, char id[IMAGE_ID_TEXT])
{
	struct sha256_ctx state;

	sha256_init(&state);
	sha256_update(&state, len, bytes);
	finish_id(&state, id);
}

void md5_of_bytes(const void *bytes, size_t len, char md5[MD5_TEXT])
{
	uint8_t digest[MD5_DIGEST_SIZE];
	struct md5_ctx state;

	md5_init(&state);
	md5_update(&state, len, bytes);
	FINISH(md5_digest, &state, digest);
	text_hex(digest, sizeof(digest), md5);
}
