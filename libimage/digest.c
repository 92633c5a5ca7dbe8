#include "libimage/digest.h"

#include <endian.h>
#include <nettle/md5.h>
#include <nettle/sha2.h>
#include <nettle/version.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/random.h>

#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define LARGEST_IMAGE (INT64_C(8) << 30)
#define WINDOW (2 << 20)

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

/* Where the thread jumps on SIGBUS, which it gets if the mapped file is truncated. */
static _Thread_local sigjmp_buf *volatile recovery;

static void on_bus_error(int number)
{
	if (recovery)
		siglongjmp(*recovery, 1);
	signal(number, SIG_DFL); /* the access is repeated, and ends the process */
}

static void catch_bus_errors(void)
{
	sigaction(SIGBUS, &(struct sigaction){ .sa_handler = on_bus_error, .sa_flags = SA_NODEFER },
		  NULL);
}

static bool hash_mapped(struct sha256_ctx *state, const uint8_t *bytes, size_t len)
{
	sigjmp_buf here;

	if (sigsetjmp(here, 0)) {
		recovery = NULL;
		return false;
	}
	recovery = &here;
	sha256_update(state, len, bytes);
	recovery = NULL;
	return true;
}

/* Uses mmap, because copying a file out of the page cache takes half as long as hashing it. */
static struct error *hash_window(struct sha256_ctx *state, int fd, off_t offset, size_t len)
{
	void *bytes = mmap(NULL, len, PROT_READ, MAP_PRIVATE | MAP_POPULATE, fd, offset);

	if (bytes == MAP_FAILED)
		return error_os(errno, "cannot read");
	bool whole = hash_mapped(state, bytes, len);

	munmap(bytes, len);
	return whole ? NULL
		     : error_failed("it was cut short, or unreadable, while it was being read");
}

struct error *image_id_of_file(int fd, char id[IMAGE_ID_TEXT])
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct sha256_ctx state;
	struct stat st;

	if (fstat(fd, &st) != 0)
		return error_os(errno, "cannot read");
	if (st.st_size > LARGEST_IMAGE)
		return error_failed("larger than the limit of %s", show_bytes(LARGEST_IMAGE).text);
	pthread_once(&once, catch_bus_errors);
	sha256_init(&state);
	for (off_t at = 0; at < st.st_size; at += WINDOW)
		TRY(hash_window(&state, fd, at, (size_t)MIN(st.st_size - at, WINDOW)));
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

static uint64_t finish_word(struct sha256_ctx *state)
{
	uint8_t digest[SHA256_DIGEST_SIZE];
	uint64_t word;

	FINISH(sha256_digest, state, digest);
	memcpy(&word, digest, sizeof(word));
	return le64toh(word);
}

uint64_t digest_word(const void *bytes, size_t len)
{
	struct sha256_ctx state;

	sha256_init(&state);
	sha256_update(&state, len, bytes);
	return finish_word(&state);
}

static uint8_t secret[16];

static void choose_secret(void)
{
	while (getrandom(secret, sizeof(secret), 0) != sizeof(secret)) {
		if (errno != EINTR)
			abort();
	}
}

uint64_t digest_disguise(const void *bytes, size_t len)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct sha256_ctx state;

	pthread_once(&once, choose_secret);
	sha256_init(&state);
	sha256_update(&state, sizeof(secret), secret);
	sha256_update(&state, len, bytes);
	return finish_word(&state);
}

char *source_copy_name(const char *path)
{
	char id[IMAGE_ID_TEXT];

	image_id_of_bytes(path, strlen(path), id);
	return eformat("src-%s", id);
}
