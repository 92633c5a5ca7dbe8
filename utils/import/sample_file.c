#include "utils/import/sample_file.h"

#include <math.h>

#include "libbase/cursor.h"
#include "libbase/os/file.h"
#include "libbase/sort.h"

#define MAGIC "DAE\n"
#define OLDEST 0x11
#define LARGEST_FILE ((size_t)1 << 30)
#define TABLE_HEAD 32
#define NODE_SIZE 16
#define BUCKET_SIZE 4
#define FIRST_CAPACITY 128

/* The sizes and offsets in the header that vary with the version and the writer's padding. */
struct geometry {
	uint32_t version;
	uint8_t size, mhz, time_size, anon;
};

static const struct geometry geometries[] = {
	{ 0x13, 72, 32, 8, 56 }, { 0x13, 64, 28, 8, 48 }, { 0x12, 88, 32, 8, 64 },
	{ 0x12, 80, 28, 8, 60 }, { 0x11, 88, 32, 8, 64 }, { 0x11, 76, 28, 4, 56 },
};

struct bytes {
	struct cursor all;
	bool is_big_endian;
};

static uint64_t number_at(const struct bytes *in, uint64_t offset, unsigned size)
{
	struct cursor c = cursor_from(in->all, offset);

	return cursor_fixed(&c, size, in->is_big_endian);
}

static bool fits(const struct bytes *in, const struct geometry *geometry)
{
	uint64_t capacity = number_at(in, geometry->size, 4);

	return capacity && !(capacity & (capacity - 1)) &&
	       number_at(in, geometry->size + 4U, 4) <= capacity &&
	       in->all.len == geometry->size + TABLE_HEAD + capacity * (NODE_SIZE + BUCKET_SIZE);
}

static void read_header(const struct bytes *in, struct geometry at, struct sample_header *out)
{
	uint64_t mhz = number_at(in, at.mhz, 8);

	/* Some 32-bit machines pad as 64-bit ones do, but have a 4-byte mtime. */
	if (at.version == OLDEST && at.time_size == 8 &&
	    (number_at(in, at.mhz + 8U, 8) > UINT32_MAX))
		at.time_size = 4;
	*out = (struct sample_header){
		.version = at.version,
		.cpu_type = (uint32_t)number_at(in, 8, 4),
		.event_code = (uint32_t)number_at(in, 12, 4),
		.mask = (uint32_t)number_at(in, 16, 4),
		.count = (uint32_t)number_at(in, 20, 4),
		.is_kernel = number_at(in, 24, 4),
		.mtime = number_at(in, at.mhz + 8U, at.time_size),
		.callee_is_kernel = number_at(in, at.mhz + 8U + at.time_size, 4),
		.anon_start = number_at(in, at.anon, 8),
		.callee_anon_start = number_at(in, at.anon + 8U, 8),
	};
	memcpy(&out->mhz, &mhz, sizeof(mhz));
	if (!isfinite(out->mhz) || out->mhz < 1 || out->mhz > 1e6)
		out->mhz = 0;
}

static void read_nodes(const struct bytes *in, uint64_t table, struct sample_file *out)
{
	uint64_t used = number_at(in, table + 4, 4);
	size_t kept = 0;

	for (uint64_t i = 1; i < used; i++) {
		uint64_t at = table + TABLE_HEAD + i * NODE_SIZE;

		vec_add(&out->nodes, { number_at(in, at, 8), number_at(in, at + 8, 4) });
	}
	sort_by_key(out->nodes.at, out->nodes.len, sizeof(*out->nodes.at));
	vec_each(node, &out->nodes) {
		if (kept && out->nodes.at[kept - 1].key == node->key)
			out->nodes.at[kept - 1].count += node->count;
		else if (node->count)
			out->nodes.at[kept++] = *node;
	}
	out->nodes.len = kept;
}

struct error *sample_file_read(const char *path, struct sample_file *out)
{
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, path);
	scoped(buf_release) struct buf bytes = { 0 };

	if (fd < 0)
		return error_os(errno, "it cannot be read");
	TRY(fd_read_all(fd, LARGEST_FILE, &bytes));
	if (bytes.len < 8 || memcmp(bytes.data, MAGIC, 4) != 0)
		return error_corrupt(bytes.len < 8 ? "it is truncated"
						   : "it is not a sample file of OProfile's");
	struct bytes in = { cursor_of(&bytes), !bytes.data[4] };
	uint64_t version = number_at(&in, 4, 4);

	if (version < OLDEST || version > SAMPLE_FILE_VERSION)
		return error_corrupt(
			"its version is 0x%" PRIx64 ", and only 0x11 to 0x13 can be read", version);
	for (size_t i = 0; i < ARRAY_LEN(geometries); i++) {
		if (geometries[i].version == version && fits(&in, &geometries[i])) {
			read_header(&in, geometries[i], &out->header);
			read_nodes(&in, geometries[i].size, out);
			return NULL;
		}
	}
	return error_corrupt("it is truncated or damaged");
}

void sample_file_encode(const struct sample_file *file, struct buf *out)
{
	const struct sample_header *h = &file->header;
	struct {
		char magic[4];
		uint32_t numbers[6];
		double mhz;
		uint64_t mtime;
		uint32_t callee_is_kernel;
		uint64_t anon_starts[2];
		uint32_t capacity, used, spare[6];
	} head;
	struct node {
		uint64_t key;
		uint32_t count, next;
	};
	uint32_t capacity = FIRST_CAPACITY;

	while (capacity <= file->nodes.len + 1)
		capacity *= 2;
	scoped(free_pointer) struct node *nodes = ecalloc(capacity, sizeof(*nodes));
	scoped(free_pointer) uint32_t *buckets = ecalloc(capacity, sizeof(*buckets));

	memset(&head, 0, sizeof(head));
	memcpy(head.magic, MAGIC, sizeof(head.magic));
	memcpy(head.numbers,
	       (uint32_t[]){ SAMPLE_FILE_VERSION, h->cpu_type, h->event_code, h->mask, h->count,
			     h->is_kernel },
	       sizeof(head.numbers));
	head.mhz = h->mhz;
	head.mtime = h->mtime;
	head.callee_is_kernel = h->callee_is_kernel;
	head.anon_starts[0] = h->anon_start;
	head.anon_starts[1] = h->callee_anon_start;
	head.capacity = capacity;
	head.used = 1;
	vec_each(node, &file->nodes) {
		uint32_t folded = (uint32_t)(node->key ^ node->key >> 32);
		uint32_t *bucket = &buckets[(folded ^ folded >> 8) % capacity];

		nodes[head.used] =
			(struct node){ node->key, (uint32_t)MIN(node->count, UINT32_MAX), *bucket };
		*bucket = head.used++;
	}
	buf_put(out, &head, sizeof(head));
	buf_put(out, nodes, capacity * sizeof(*nodes));
	buf_put(out, buckets, capacity * sizeof(*buckets));
}

struct sample_node *sample_file_find(const struct sample_file *file, uint64_t key)
{
	size_t at = FIRST_WHERE(i, file->nodes.len, file->nodes.at[i].key >= key);

	return at < file->nodes.len && file->nodes.at[at].key == key ? &file->nodes.at[at] : NULL;
}

void sample_file_release(struct sample_file *file)
{
	vec_release(&file->nodes);
}
