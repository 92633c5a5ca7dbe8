#include "events/perfdata/container.h"

#include <zlib.h>
#include <zstd.h>

#include "events/perfdata/spool.h"
#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"

#define PIPE_HEADER_SIZE 16
#define RECORD_HEADER_SIZE 8
#define PIECE (256 << 10)
#define LARGEST_SECTION (256 << 20)
/* Limits on what compressed records may inflate to. In a real recording, the timestamp of a record
 * alone takes more than one compressed byte. */
#define ALWAYS_INFLATED (UINT64_C(256) << 20)
#define HIGHEST_RATIO 5000
#define ALWAYS_RECORDS 1000000
#define FEATURE_WORDS 4
#define HAS_HOST 8

enum framing_record {
	TRACING_DATA = 66,
	AUX_DATA = 71,
	COMPRESSED = 81,
	COMPRESSED_ALIGNED = 83,
	FIRST_OF_SIMPLEPERF = 32768,
};

/* Splits a stream of bytes into records. The bytes may end in the middle of a record. */
struct framer {
	struct buf bytes;
	uint64_t file_offset; /* the file offset of the first byte; 0 if it has none */
	uint64_t trailing;    /* bytes still to come after the last record, not in its size */
	bool is_aux;
	struct perf_aux aux;
	bool is_broken;
};

struct reader {
	struct perf_container *container;
	struct framer outer, inflated;
	ZSTD_DStream *zstd;
	uint64_t done, total;
	uint64_t inflated_bytes, inflated_records;
};

static void reader_release(struct reader *r)
{
	buf_release(&r->outer.bytes);
	buf_release(&r->inflated.bytes);
	ZSTD_freeDStream(TAKE(r->zstd));
}

static struct perf_bytes bytes_of(const struct reader *r, struct cursor c)
{
	return (struct perf_bytes){ c, r->container->facts->is_big_endian };
}

static struct error *drain(struct reader *r, struct framer *framer);

/* All compressed records of a file are one stream. */
static struct error *inflate_record(struct reader *r, struct cursor packed)
{
	ZSTD_inBuffer in = { packed.data, packed.len, 0 };
	struct framer *framer = &r->inflated;

	if (!r->zstd)
		r->zstd = ZSTD_createDStream();
	framer->is_broken |= !r->zstd || packed.overrun;
	for (bool has_more = true; has_more && !framer->is_broken;) {
		ZSTD_outBuffer out = { buf_room(&framer->bytes, PIECE), PIECE, 0 };
		bool is_damaged = ZSTD_isError(ZSTD_decompressStream(r->zstd, &out, &in));

		framer->bytes.len += out.pos;
		r->inflated_bytes += out.pos;
		if (r->inflated_bytes > ALWAYS_INFLATED + HIGHEST_RATIO * r->done ||
		    r->inflated_records > ALWAYS_RECORDS + r->done)
			return error_remedy(
				error_corrupt("it inflates far beyond any real recording"),
				"perf did not write it so; do not trust it");
		has_more = in.pos < in.size || out.pos == out.size;
		TRY(drain(r, framer));
		framer->is_broken |= is_damaged;
	}
	return NULL;
}

static struct error *take_record(struct reader *r, struct framer *framer, struct cursor record,
				 uint64_t file_offset)
{
	struct perf_bytes in = bytes_of(r, record);
	uint32_t type = perf_u32(&in);

	cursor_take(&in.c, 4);
	if ((type == COMPRESSED || type == COMPRESSED_ALIGNED) && framer == &r->outer)
		return inflate_record(r, cursor_part(&in.c, type == COMPRESSED ? cursor_left(&in.c)
									       : perf_u64(&in)));
	r->inflated_records += framer == &r->inflated;
	framer->is_aux = type == AUX_DATA;
	if (type == TRACING_DATA) {
		framer->trailing = (perf_u32(&in) + UINT64_C(7)) / 8 * 8;
	} else if (type == AUX_DATA) {
		framer->trailing = perf_u64(&in);
		framer->aux = (struct perf_aux){ .offset = perf_u64(&in), .is_first = true };
		cursor_take(&in.c, 8);
		framer->aux.stream = perf_u32(&in);
		framer->aux.tid = perf_u32(&in);
		framer->aux.cpu = perf_u32(&in);
	} else {
		return r->container->on_record(r->container->context, record, file_offset);
	}
	return NULL;
}

static struct error *take_trailing(struct reader *r, struct framer *framer, struct cursor *c)
{
	framer->aux.bytes = cursor_part(c, MIN(framer->trailing, cursor_left(c)));
	framer->trailing -= framer->aux.bytes.len;
	if (framer->is_aux)
		TRY(r->container->on_aux(r->container->context, &framer->aux));
	framer->aux.is_first = false;
	return NULL;
}

/* Delivers all the complete records in the framer. */
static struct error *drain(struct reader *r, struct framer *framer)
{
	struct cursor c = cursor_of(&framer->bytes);

	while (!framer->is_broken &&
	       cursor_left(&c) >= (framer->trailing ? 1 : RECORD_HEADER_SIZE)) {
		if (framer->trailing) {
			TRY(take_trailing(r, framer, &c));
			continue;
		}
		struct perf_bytes header = bytes_of(r, c);
		uint32_t type = perf_u32(&header);
		size_t high = perf_u16(&header);
		size_t size = perf_u16(&header) | (type >= FIRST_OF_SIMPLEPERF ? high << 16 : 0);
		uint64_t file_offset = framer->file_offset ? framer->file_offset + c.at : 0;

		framer->is_broken = size < RECORD_HEADER_SIZE || size > LARGEST_SECTION;
		if (framer->is_broken || size > cursor_left(&c))
			break;
		TRY(take_record(r, framer, cursor_part(&c, size), file_offset));
	}
	framer->file_offset += framer->file_offset ? c.at : 0;
	framer->bytes.len -= c.at;
	if (c.at)
		memmove(framer->bytes.data, framer->bytes.data + c.at, framer->bytes.len);
	return NULL;
}

static struct error *read_some(int fd, size_t max, struct buf *out, size_t *got)
{
	ssize_t count;

	while ((count = read(fd, buf_room(out, max), max)) < 0 && errno == EINTR)
		continue;
	if (count < 0)
		return error_os(errno, "cannot read it");
	out->len += *got = (size_t)count;
	return NULL;
}

/* Reads `size` bytes of records from the descriptor's position. UINT64_MAX reads to the end. */
static struct error *read_records(struct reader *r, int fd, uint64_t file_offset, uint64_t size)
{
	struct perf_container *container = r->container;
	struct framer *outer = &r->outer;
	uint64_t left = size;

	reader_release(r);
	r->inflated = (struct framer){ 0 };
	*outer = (struct framer){ .file_offset = file_offset };
	for (size_t got = 1; got && left && !outer->is_broken; left -= got) {
		TRY(read_some(fd, MIN(left, PIECE), &outer->bytes, &got));
		container->crc = (uint32_t)crc32_z(container->crc,
						   outer->bytes.data + outer->bytes.len - got, got);
		container->size += got;
		container->progress(r->done += got, r->total);
		TRY(drain(r, outer));
	}
	if (outer->is_broken || r->inflated.is_broken)
		texts_add_once(container->notes,
			       "the recording is damaged; what follows the damage is left out");
	else if (outer->bytes.len || outer->trailing || r->inflated.bytes.len ||
		 (left && size != UINT64_MAX))
		texts_add_once(container->notes,
			       "the recording is cut short; its whole records are used");
	return NULL;
}

/* Reads the section whose offset and size come next in `in`. Leaves `out` empty if the file does
 * not have all of it. */
static void read_section(const struct reader *r, struct perf_bytes *in, struct buf *out)
{
	uint64_t offset = perf_u64(in);
	uint64_t size = perf_u64(in);

	out->len = 0;
	if (size > MIN(LARGEST_SECTION, r->total) ||
	    failed(fd_read_at(r->container->fd, offset, size, out)))
		out->len = 0;
}

static struct error *read_attrs(struct reader *r, struct perf_bytes *header)
{
	scoped(buf_release) struct buf attrs = { 0 };
	scoped(buf_release) struct buf ids = { 0 };
	struct perf_facts *facts = r->container->facts;
	uint64_t size = perf_u64(header);
	uint64_t bytes_of_ids = 0;

	read_section(r, header, &attrs);
	for (struct cursor c = cursor_of(&attrs); size > 16 && cursor_left(&c) >= size;) {
		struct perf_bytes own = bytes_of(r, cursor_part(&c, size - 16));
		struct perf_bytes section = bytes_of(r, cursor_part(&c, 16));

		read_section(r, &section, &ids);
		bytes_of_ids += ids.len;
		if (bytes_of_ids > r->total)
			return error_remedy(
				error_corrupt("its events have more ids than it has room for"),
				"copy the file again");
		perf_facts_add_ids(facts, perf_facts_add_attr(facts, &own),
				   bytes_of(r, cursor_of(&ids)));
	}
	return facts->attrs.len
		       ? NULL
		       : error_remedy(error_corrupt("its list of events is missing or damaged"),
				      "copy the file again");
}

static void read_features(struct reader *r, struct perf_bytes bitmap, uint64_t table_offset)
{
	scoped(buf_release) struct buf entry = { 0 };
	scoped(buf_release) struct buf section = { 0 };
	bool has_halves = false;

	for (unsigned first = 0; first < 64 * FEATURE_WORDS; first += 64) {
		uint64_t word = perf_u64(&bitmap);

		/* The bitmap is an array of the recording machine's longs, which may have 32
		 * bits. */
		has_halves |= !first && bitmap.is_big_endian && !(word & HAS_HOST) && word >> 32;
		word = has_halves ? word << 32 | word >> 32 : word;
		for (; word; word &= word - 1, table_offset += 16) {
			entry.len = 0;
			if (failed(fd_read_at(r->container->fd, table_offset, 16, &entry)))
				return;
			struct perf_bytes location = bytes_of(r, cursor_of(&entry));

			read_section(r, &location, &section);
			perf_facts_add_feature(r->container->facts,
					       first + (unsigned)__builtin_ctzll(word),
					       bytes_of(r, cursor_of(&section)));
		}
	}
}

/* Copies piped input to a temporary file, because the sections that describe the records come after
 * them. */
static struct error *make_seekable(struct reader *r, struct buf *begun)
{
	scoped(fd_close) int copy = -1;

	TRY(temporary_file(&copy));
	for (size_t got = 1; got; begun->len = 0) {
		TRY(read_some(r->container->fd, PIECE, begun, &got));
		TRY(error_wrap(fd_write_all(copy, begun->data, begun->len),
			       "cannot copy it to a temporary file"));
		r->container->progress(r->total += begun->len, 0);
	}
	close(r->container->fd);
	r->container->fd = fd_take(&copy);
	return NULL;
}

static struct error *read_file_mode(struct reader *r, uint64_t header_size)
{
	scoped(buf_release) struct buf bytes = { 0 };
	int fd = r->container->fd;

	TRY(error_wrap(fd_read_at(fd, 0, MIN(header_size, 104), &bytes),
		       "its header is cut short"));
	struct perf_bytes header = bytes_of(r, cursor_from(cursor_of(&bytes), PIPE_HEADER_SIZE));

	TRY(read_attrs(r, &header));
	uint64_t offset = perf_u64(&header);
	uint64_t size = perf_u64(&header);

	cursor_take(&header.c, 16);
	if (size)
		read_features(r, header, offset + size);
	else
		texts_add(
			r->container->notes,
			"the recording was never finished, as when perf is killed; its whole records are used");
	if (lseek(fd, (off_t)offset, SEEK_SET) < 0)
		return error_corrupt("its header is damaged");
	return read_records(r, fd, offset, size ? size : UINT64_MAX);
}

static struct error *read_main_file(struct reader *r)
{
	scoped(buf_release) struct buf begun = { 0 };
	struct perf_container *container = r->container;
	struct stat st;
	bool is_file = fstat(container->fd, &st) == 0 && S_ISREG(st.st_mode) &&
		       lseek(container->fd, 0, SEEK_CUR) == 0;

	container->modified = is_file ? timespec_ns(st.st_mtim) : 0;
	r->total += is_file ? (uint64_t)st.st_size : 0;
	for (size_t got = 1; got && begun.len < PIPE_HEADER_SIZE;)
		TRY(read_some(container->fd, PIPE_HEADER_SIZE - begun.len, &begun, &got));
	container->facts->is_big_endian = text_after(buf_text(&begun), "2ELIFREP");
	if (begun.len < PIPE_HEADER_SIZE ||
	    (!container->facts->is_big_endian && !text_after(buf_text(&begun), "PERFILE2")))
		return error_remedy(
			error_corrupt(begun.len ? "it is not a perf.data" : "it is empty"),
			"name a file that 'perf record' wrote, unpacked, or a directory of OProfile's");
	struct perf_bytes rest = bytes_of(r, cursor_from(cursor_of(&begun), 8));
	uint64_t header_size = perf_u64(&rest);

	if (header_size == PIPE_HEADER_SIZE)
		return read_records(r, container->fd, is_file ? PIPE_HEADER_SIZE : 0, UINT64_MAX);
	if (!is_file)
		TRY(make_seekable(r, &begun));
	return read_file_mode(r, header_size);
}

bool perf_is_directory(const char *path)
{
	scoped(free_pointer) char *main_file = eformat("%s/data", path);
	scoped(fd_close) int fd = file_open_regular(AT_FDCWD, main_file);

	return fd >= 0;
}

struct error *perf_container_read(struct perf_container *container, const char *path)
{
	scoped(reader_release) struct reader r = { .container = container };
	scoped(texts_release) struct texts names = { 0 };
	bool is_directory = perf_is_directory(path);
	scoped(free_pointer) char *main_file = eformat("%s%s", path, is_directory ? "/data" : "");

	container->fd = streq(path, "-") ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
					 : open(main_file, O_RDONLY | O_CLOEXEC);
	if (container->fd < 0)
		return error_remedy(error_os(errno, "cannot read it"),
				    errno == EACCES ? "run as its owner" : "check its name");
	TRY(read_main_file(&r));
	if (is_directory)
		dir_list_sorted(AT_FDCWD, path, &names);
	vec_each(name, &names) {
		scoped(free_pointer) char *part = eformat("%s/%s", path, *name);

		if (!text_after(*name, "data."))
			continue;
		scoped(fd_close) int fd = file_open_regular(AT_FDCWD, part);

		if (fd < 0)
			return error_os(errno, "cannot read %s", part);
		r.total += tree_size(AT_FDCWD, part);
		TRY(read_records(&r, fd, 0, UINT64_MAX));
	}
	return NULL;
}
