#include "libimage/jit/serve.h"

#include <ctype.h>
#include <zlib.h>

#include "libbase/intmap.h"
#include "libbase/os/file.h"
#include "libimage/jit/jit.h"
#include "libimage/unwind/cfi.h"

#define WINDOW (64 << 10)
#define LONGEST_LINE WINDOW
#define MAX_BYTES (256 << 20) /* for one listing */
#define LARGEST_LINES (8 << 20)
#define CHECKED_BYTES 256

#define DUMP_MAGIC 0x4A695444
#define DUMP_OWN_CLOCK 1
/* V8 marks its dumps with this value, and shifts the address of each line by the size of the ELF
 * header that perf would put before the code. */
#define V8_SIGNATURE 0xDEADBEEF
#define V8_LINE_SHIFT 0x40
/* Some V8 versions free a script's name before they write it, which corrupts this many bytes. */
#define V8_SPOILT 16

enum dump_record {
	DUMP_LOAD,
	DUMP_MOVE,
	DUMP_LINES,
	DUMP_UNWINDING = 4
};

#define RECORD_HEADER 16
#define MOVE_FIELDS 48
#define UNWINDING_FIELDS 24
#define FARTHEST_CODE (UINT32_MAX - 1) /* from the lowest that has unwinding records */

struct reader {
	int fd;
	uint64_t size;
	struct buf window;
	uint64_t window_at;
	bool to_end; /* as in jit_list() */

	/* From a dump's header. */
	uint32_t header_size, machine, line_shift;
	bool is_timed;

	struct buf entries;
	uint32_t count;
};

static void reader_release(struct reader *in)
{
	buf_release(&in->window);
	buf_release(&in->entries);
}

/* Returns up to `len` bytes at offset `at`, valid until the next call. */
static struct cursor peek(struct reader *in, uint64_t at, uint64_t len)
{
	if (at >= in->size)
		return cursor_over(NULL, 0);
	len = MIN(len, in->size - at);
	if (at < in->window_at || at + len > in->window_at + in->window.len) {
		in->window.len = 0;
		in->window_at = at;
		error_free(fd_read_at(in->fd, at, MIN(len + WINDOW, in->size - at), &in->window));
	}
	uint64_t skip = at - in->window_at;

	if (!in->window.len)
		return cursor_over(NULL, 0);
	return cursor_over(in->window.data + skip, MIN(len, in->window.len - skip));
}

static uint32_t check_of(uint32_t check, struct cursor bytes)
{
	return (uint32_t)crc32_z(check, bytes.data, bytes.len);
}

static uint32_t check_before(struct reader *in, uint64_t offset)
{
	uint64_t len = MIN(offset, CHECKED_BYTES);
	uint32_t check = check_of(0, peek(in, 0, len));

	return check_of(check, peek(in, offset - len, len));
}

static void add_entry(struct reader *in, struct jit_entry entry, uint64_t size)
{
	if (!size || size > UINT32_MAX || entry.start + size < size)
		return;
	entry.size = (uint32_t)size;
	jit_entry_encode(&entry, &in->entries);
	in->count++;
}

static bool is_blank(const struct cursor *c)
{
	return cursor_left(c) && (c->data[c->at] == ' ' || c->data[c->at] == '\t');
}

/* Reads a hex number and the blanks after it. */
static uint64_t hex_field(struct cursor *c)
{
	char digits[20] = "";
	char *end;

	for (size_t i = 0; i < sizeof(digits) - 1 && cursor_left(c) && !is_blank(c); i++)
		digits[i] = (char)cursor_byte(c);
	uint64_t value = strtoull(digits, &end, 16);

	c->overrun |= end == digits || *end || *digits == '-' || !is_blank(c);
	while (is_blank(c))
		c->at++;
	return value;
}

/* Parses a map line: START SIZE NAME. Returns the line's length, or 0 if it is unfinished. A
 * malformed line gets an empty name. */
static uint64_t read_line(struct reader *in, uint64_t at, uint64_t *start, uint64_t *size,
			  struct cursor *name)
{
	struct cursor c = peek(in, at, LONGEST_LINE);
	const uint8_t *end = memchr(c.data, '\n', c.len);

	*name = cursor_over(NULL, 0);
	if (!end && c.len == LONGEST_LINE)
		return c.len;
	uint64_t length = end ? (uint64_t)(end - c.data) + 1 : 0;

	for (c.len = length ?: c.len; c.len && isspace(c.data[c.len - 1]);)
		c.len--;
	while (is_blank(&c))
		c.at++;
	*start = hex_field(&c);
	*size = hex_field(&c);
	*name = cursor_part(&c, MIN(cursor_left(&c), JIT_LONGEST_NAME));
	return length;
}

/* list_map() and list_dump() advance the offset to resume from, and return true at the end of the
 * file. */
static bool list_map(struct reader *in, uint64_t *at)
{
	uint64_t limit = *at + MAX_BYTES;

	for (uint32_t left = JIT_MAX_LISTED; left && *at < limit; left--) {
		struct jit_entry entry = { .position = *at };
		struct cursor name;
		uint64_t size = 0;
		uint64_t length = read_line(in, *at, &entry.start, &size, &name);

		entry.name_check = check_of(0, name);
		if (name.len && (length || in->to_end))
			add_entry(in, entry, size);
		if (!length)
			return true;
		*at += length;
	}
	return false;
}

static struct error *read_header(struct reader *in)
{
	struct cursor c = peek(in, 0, 40);
	uint32_t magic = cursor_u32(&c);

	cursor_u32(&c); /* the version */
	in->header_size = cursor_u32(&c);
	in->machine = cursor_u32(&c) & UINT16_MAX;
	in->line_shift = cursor_u32(&c) == V8_SIGNATURE ? V8_LINE_SHIFT : 0;
	cursor_take(&c, 12); /* the pid and the time */
	in->is_timed = !(cursor_u64(&c) & DUMP_OWN_CLOCK);
	if (c.overrun) /* not written yet */
		in->header_size = 0;
	else if (magic != DUMP_MAGIC || in->header_size < c.len)
		return error_corrupt("it is not a jitdump");
	return NULL;
}

struct record {
	uint32_t type, size;
	int64_t time;
};

/* Returns false unless the whole record is there. */
static bool read_record(struct reader *in, uint64_t at, struct record *out)
{
	struct cursor c = peek(in, at, RECORD_HEADER);

	out->type = cursor_u32(&c);
	out->size = cursor_u32(&c);
	out->time = (int64_t)(cursor_u64(&c) & INT64_MAX);
	return !c.overrun && out->size >= RECORD_HEADER && out->size <= in->size - at;
}

/* Reads a code load record, and returns the function's name. */
static struct cursor read_load(struct reader *in, uint64_t at, const struct record *record,
			       uint64_t *start, uint64_t *size, uint64_t *code_at)
{
	struct cursor c = peek(in, at + RECORD_HEADER, MIN(record->size - RECORD_HEADER, WINDOW));

	cursor_take(&c, 16); /* pid, tid, and the mapping's address */
	*start = cursor_u64(&c);
	*size = cursor_u64(&c);
	cursor_u64(&c); /* the code index */
	const char *name = cursor_string(&c);

	*code_at = at + RECORD_HEADER + c.at;
	return cursor_over(name, strnlen(name, JIT_LONGEST_NAME));
}

static void list_move(struct reader *in, uint64_t at, struct jit_entry entry)
{
	struct cursor c = peek(in, at + RECORD_HEADER, MOVE_FIELDS);

	cursor_take(&c, 16);
	entry.position = cursor_u64(&c) | JIT_MOVED;
	entry.start = cursor_u64(&c);
	add_entry(in, entry, cursor_u64(&c));
}

static bool list_dump(struct reader *in, uint64_t *resume)
{
	uint64_t at = MAX(*resume, in->header_size);
	uint64_t limit = at + MAX_BYTES;
	uint64_t lines_at = 0; /* lines come before their code */
	uint64_t lines_of = 0;
	uint32_t left = 4 * JIT_MAX_LISTED;

	if (!in->header_size)
		return true;
	for (struct record record;
	     left && at < limit && in->count < JIT_MAX_LISTED && read_record(in, at, &record);
	     left--) {
		struct jit_entry entry = { .position = at,
					   .time = in->is_timed ? MAX(record.time, 1) : 0 };
		uint64_t size;
		uint64_t code_at;

		if (record.type == DUMP_LINES) {
			struct cursor c = peek(in, at + RECORD_HEADER, 8);

			lines_at = at;
			lines_of = cursor_u64(&c);
		} else if (record.type == DUMP_LOAD) {
			entry.name_check = check_of(
				0, read_load(in, at, &record, &entry.start, &size, &code_at));
			entry.lines_position = lines_of == entry.start ? lines_at : 0;
			add_entry(in, entry, size);
			lines_at = 0;
		} else if (record.type == DUMP_MOVE && record.size >= RECORD_HEADER + MOVE_FIELDS) {
			list_move(in, at, entry);
			lines_at = 0;
		}
		at += record.size;
	}
	*resume = lines_at ? lines_at : at;
	return left && at < limit && in->count < JIT_MAX_LISTED;
}

static void list(struct reader *in, bool is_dump, struct cursor *body, struct buf *reply)
{
	uint64_t at = cursor_varint(body);
	uint32_t flags = 0;

	if (at > in->size || cursor_varint(body) != check_before(in, at)) {
		flags |= JIT_REWRITTEN;
		at = 0;
	}
	if (!(is_dump ? list_dump(in, &at) : list_map(in, &at)))
		flags |= JIT_INCOMPLETE;
	buf_varint(reply, in->count);
	buf_put(reply, in->entries.data, in->entries.len);
	buf_varint(reply, flags);
	buf_varint(reply, in->machine);
	buf_varint(reply, at);
	buf_varint(reply, check_before(in, at));
}

/* V8's function names end in " SCRIPT:LINE:COLUMN". Returns a copy without ":LINE:COLUMN". */
static char *v8_script_of(const char *function)
{
	char *name = estrdup(function);

	for (int i = 0; i < 2 && strrchr(name, ':'); i++)
		*strrchr(name, ':') = 0;
	return name;
}

/* Reads a file name from V8. A corrupt name may hold NULs, so it ends only where an address in this
 * code follows. If the intact part matches the function's own script, returns that script's name,
 * and otherwise an empty string. */
static const char *v8_file(struct cursor *c, uint64_t start, uint64_t size, const char *script)
{
	const char *file = (const char *)c->data + c->at;
	size_t begin = c->at;
	struct cursor next;

	do {
		cursor_string(c);
		next = *c;
	} while (!c->overrun && c->at - begin <= V8_SPOILT && cursor_left(c) >= 8 &&
		 cursor_u64(&next) - start > size);
	size_t len = c->at - begin - 1;
	bool is_spoilt = false;

	for (size_t i = 0; !c->overrun && i < MIN(len, V8_SPOILT); i++)
		is_spoilt |= (uint8_t)file[i] < ' ';
	if (!is_spoilt)
		return file;
	const char *own = len < strlen(script) ? script + strlen(script) - len : NULL;

	return own && own[-1] == ' ' &&
			       (len <= V8_SPOILT || streq(own + V8_SPOILT, file + V8_SPOILT))
		       ? own
		       : "";
}

static void fetch_lines(struct reader *in, const struct jit_entry *entry, const char *script,
			struct buf *out)
{
	struct record record;

	if (!entry->lines_position || !read_record(in, entry->lines_position, &record) ||
	    record.type != DUMP_LINES)
		return;
	struct cursor c = peek(in, entry->lines_position + RECORD_HEADER,
			       MIN(record.size - RECORD_HEADER, LARGEST_LINES));
	uint64_t start = cursor_u64(&c) + in->line_shift;
	const char *last = "";

	for (uint64_t left = cursor_u64(&c); left; left--) {
		uint64_t offset = cursor_u64(&c) - start;
		uint32_t line = cursor_u32(&c);

		cursor_u32(&c); /* the column */
		const char *file = in->line_shift ? v8_file(&c, start, entry->size, script)
						  : cursor_string(&c);

		if (c.overrun)
			break;
		if (streq(file, "\xff"))
			file = last;
		if (offset >= entry->size)
			continue;
		buf_varint(out, offset);
		buf_varint(out, *file && line <= INT32_MAX ? line : 0);
		buf_string(out, streq(file, last) ? "" : file);
		last = file;
	}
	if (c.overrun || out->len > JIT_LARGEST_CODE)
		out->len = 0;
}

static void put_bytes(struct buf *reply, struct cursor bytes)
{
	buf_varint(reply, bytes.len);
	buf_put(reply, bytes.data, bytes.len);
}

static void fetch(struct reader *in, bool is_dump, bool with_code, const struct jit_entry *entry,
		  struct buf *reply)
{
	scoped(buf_release) struct buf lines = { 0 };
	struct cursor name = cursor_over(NULL, 0);
	struct record record = { 0 };
	uint64_t start;
	uint64_t size = 0;
	uint64_t code_at = 0;

	if (!is_dump)
		read_line(in, entry->position, &start, &size, &name);
	else if (read_record(in, entry->position, &record) && record.type == DUMP_LOAD)
		name = read_load(in, entry->position, &record, &start, &size, &code_at);
	bool is_same = size == entry->size && check_of(0, name) == entry->name_check;
	size_t name_at = reply->len;

	/* Stored names give some control characters a meaning. */
	for (size_t i = 0; is_same && i < name.len; i++)
		buf_byte(reply, name.data[i] < ' ' ? '?' : name.data[i]);
	buf_byte(reply, 0);
	scoped(free_pointer) char *script = v8_script_of((const char *)reply->data + name_at);

	with_code = with_code && is_dump && is_same;
	bool has_code = with_code && size <= JIT_LARGEST_CODE &&
			code_at + size <= entry->position + record.size;

	put_bytes(reply, peek(in, code_at, has_code ? size : 0));
	if (with_code)
		fetch_lines(in, entry, script, &lines);
	put_bytes(reply, cursor_of(&lines));
}

/* A function, and where the dump has its .eh_frame. */
struct unwindable {
	uint64_t start, size, frames_at, frames_size;
};

struct unwindables {
	struct unwindable *at;
	size_t len, cap;
	struct hash_index index;
};

/* Unwinding records come before their code. They have .eh_frame, and then its header. */
static void list_unwindables(struct reader *in, struct unwindables *out)
{
	struct unwindable next = { 0 };
	struct record record;
	uint64_t code_at;

	for (uint64_t at = in->header_size; at && at < MAX_BYTES && read_record(in, at, &record);
	     at += record.size) {
		if (record.type == DUMP_UNWINDING) {
			struct cursor c = peek(in, at + RECORD_HEADER, UNWINDING_FIELDS);
			uint64_t size = cursor_u64(&c);
			uint64_t header = cursor_u64(&c);

			next.frames_at = at + RECORD_HEADER + UNWINDING_FIELDS;
			next.frames_size = header < size && size < record.size ? size - header : 0;
		} else if (record.type == DUMP_LOAD) {
			read_load(in, at, &record, &next.start, &next.size, &code_at);
			if (next.frames_size || out->len)
				*set_entry(out, &next, size) = next;
			next.frames_size = 0;
		}
	}
}

static void compile_table(struct reader *in, struct buf *reply)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	struct builder b = { machine_of_elf(in->machine, 8), &facts, .file_size = FARTHEST_CODE };
	struct unwindables all = { 0 };
	uint64_t base = UINT64_MAX;

	vec_add(&facts.segments, { .size = FARTHEST_CODE });
	if (b.machine)
		list_unwindables(in, &all);
	vec_each(function, &all)
		base = function->frames_size ? MIN(base, function->start) : base;
	vec_each(function, &all) {
		uint64_t start = function->start - base;

		if (function->frames_size && start < FARTHEST_CODE)
			cfi_compile_at(&b,
				       &(struct frames){ peek(in, function->frames_at,
							      MIN(function->frames_size, WINDOW)),
							 .word = 8, .is_eh = true },
				       start, start + MIN(function->size, FARTHEST_CODE));
	}
	buf_varint(reply, base);
	builder_finish(&b, reply);
	builder_release(&b);
	set_release(&all);
}

struct error *jit_serve(int fd, struct cursor body, struct buf *reply)
{
	scoped(reader_release) struct reader in = { .fd = fd };
	uint64_t request = cursor_varint(&body);
	bool is_dump = cursor_varint(&body) == JIT_DUMP;
	struct stat st;

	if (fstat(fd, &st) != 0)
		return error_os(errno, "cannot read");
	in.size = (uint64_t)st.st_size;
	if (is_dump)
		TRY(read_header(&in));
	if (request == JIT_UNWIND) {
		compile_table(&in, reply);
		return NULL;
	}
	in.to_end = request == JIT_LIST_TO_END;
	if (request == JIT_LIST || in.to_end) {
		list(&in, is_dump, &body, reply);
		return NULL;
	}
	for (bool with_code = cursor_varint(&body); cursor_left(&body);) {
		struct jit_entry entry = jit_entry_decode(&body);

		fetch(&in, is_dump, with_code, &entry, reply);
	}
	return NULL;
}
