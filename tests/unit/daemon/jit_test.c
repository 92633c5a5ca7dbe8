/* Tests how the worker reads JIT runtimes' files, and which entries an address resolves to. */
#include "daemon/sources/jit/index.h"
#include "libbase/os/file.h"
#include "libimage/jit/serve.h"
#include "tests/unit/test.h"

static void add(struct jit_index *index, int64_t now, struct jit_entry entry)
{
	scoped(jit_listing_release) struct jit_listing listing = { 0 };

	vec_add(&listing.entries, entry);
	jit_index_add(index, &listing, now);
}

/* Returns each candidate's name check as one decimal digit, the latest first. */
static unsigned found(const struct jit_index *index, uint64_t address, int64_t time)
{
	struct time_span span = { INT64_MIN, INT64_MAX };
	struct jit_verdict verdict = jit_index_find(index, address, time, time, &span);
	unsigned digits = 0;

	CHECK(span.from <= time && time < span.until);
	for (uint32_t i = 0; i < verdict.count; i++)
		digits = 10 * digits + verdict.candidates[i].name_check;
	return digits;
}

TEST(timed_code_is_found_by_time_also_after_a_move)
{
	scoped(jit_index_release) struct jit_index index = { 0 };

	add(&index, 99, (struct jit_entry){ 0x100, 1, .time = 10, .size = 0x40, .name_check = 1 });
	add(&index, 99, (struct jit_entry){ 0x500, 0x100 | JIT_MOVED, .time = 20, .size = 0x40 });
	add(&index, 99, (struct jit_entry){ 0x0f0, 2, .time = 30, .size = 0x40, .name_check = 2 });
	CHECK_EQ(found(&index, 0x110, 9), 0);
	CHECK_EQ(found(&index, 0x110, 10), 1);
	CHECK_EQ(found(&index, 0x110, 30), 2);
	CHECK_EQ(found(&index, 0x510, 19), 0);
	CHECK_EQ(found(&index, 0x510, 25), 1);
	CHECK_EQ(found(&index, 0x540, 25), 0);
}

TEST(untimed_code_is_ambiguous_until_a_later_reading_tells)
{
	scoped(jit_index_release) struct jit_index index = { 0 };

	add(&index, 10, (struct jit_entry){ 0x100, 1, .size = 0x40, .name_check = 1 });
	add(&index, 10, (struct jit_entry){ 0x100, 2, .size = 0x20, .name_check = 2 });
	add(&index, 20, (struct jit_entry){ 0x100, 3, .size = 0x10, .name_check = 3 });
	CHECK_EQ(found(&index, 0x130, 5), 1);
	CHECK_EQ(found(&index, 0x118, 25), 21);
	CHECK_EQ(found(&index, 0x108, 15), 321);
	CHECK_EQ(found(&index, 0x108, 25), 3);
}

TEST(an_index_stays_small_while_code_is_replaced_for_ever)
{
	scoped(jit_index_release) struct jit_index index = { 0 };

	for (int64_t now = 1; now < 5000; now++) {
		struct jit_entry entry = { 16 * test_random(100), .time = now, .name_check = 7,
					   .size = 16 * (1 + (uint32_t)test_random(4)) };

		add(&index, now, entry);
		jit_index_prune(&index, now);
		CHECK_EQ(found(&index, entry.start, now), 7);
	}
	CHECK(index.entries.len <= 100);
}

/* Lists a file from its start, fetches every listed entry, and returns their number. */
static uint32_t list_and_fetch(const struct buf *bytes, enum jit_format format, struct buf *fetched)
{
	scoped(buf_release) struct buf body = { 0 };
	scoped(buf_release) struct buf listed = { 0 };
	const char *path = test_path("runtime");

	test_write_file(path, bytes->data, bytes->len);
	scoped(fd_close) int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (failed(jit_serve(fd, cursor_over((uint8_t[]){ JIT_LIST, (uint8_t)format, 0, 0 }, 4),
			     &listed)))
		return 0;
	struct cursor reply = cursor_of(&listed);
	uint32_t count = cursor_count(&reply);

	buf_put(&body, (uint8_t[]){ JIT_FETCH, (uint8_t)format, 1 }, 3);
	for (uint32_t i = 0; i < count; i++) {
		struct jit_entry entry = jit_entry_decode(&reply);

		jit_entry_encode(&entry, &body);
	}
	CHECK(!reply.overrun);
	fetched->len = 0;
	CHECK_OK(jit_serve(fd, cursor_of(&body), fetched));
	return count;
}

TEST(a_map_gives_only_its_whole_and_well_formed_lines)
{
	static const char expected[] = "one two\0\0\0a?b\0\0";
	scoped(buf_release) struct buf map = { 0 };
	scoped(buf_release) struct buf fetched = { 0 };

	buf_puts(&map, "0x0000000000001000 0x10 one two\r\n\nrubbish\n10 0 empty\n10 10\n"
		       "ffffffffffffffff 10 wraps\n  2000\t8  a\x1f"
		       "b\n3000 10 torn");
	CHECK_EQ(list_and_fetch(&map, JIT_MAP, &fetched), 2);
	CHECK_EQ(fetched.len, sizeof(expected));
	assert_memory_equal(fetched.data, expected, sizeof(expected));
}

#define PUT(type, ...) buf_put(&dump, (type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }))

TEST(a_dump_is_read_safely_whichever_byte_is_damaged)
{
	static const char expected[] =
		"f /srv/application/a.js:1:1\0\4code\30\0\7/srv/application/a.js";
	scoped(buf_release) struct buf dump = { 0 };
	scoped(buf_release) struct buf fetched = { 0 };

	/* A dump as V8 writes it, with a corrupt script name. */
	PUT(uint32_t, 0x4A695444, 1, 40, 62, 0xDEADBEEF, 1, 0, 0, 0, 0, 2, 16 + 32 + 22);
	PUT(uint64_t, 5, 0x1000, 1, 0x1040);
	PUT(uint32_t, 7, 0);
	buf_put(&dump, "\1\0\0\2xxxxxxxxxxxx/a.js", 22);
	PUT(uint32_t, 0, 16 + 40 + 28 + 4);
	PUT(uint64_t, 5, 0, 0x1000, 0x1000, 4, 0);
	buf_put(&dump, "f /srv/application/a.js:1:1\0code", 32);
	CHECK_EQ(list_and_fetch(&dump, JIT_DUMP, &fetched), 1);
	CHECK_EQ(fetched.len, sizeof(expected));
	assert_memory_equal(fetched.data, expected, sizeof(expected));
	for (size_t at = 0; at < dump.len; at++) {
		uint8_t sound = dump.data[at];

		for (unsigned value = 0; value < 256; value += 51) {
			dump.data[at] = (uint8_t)value;
			CHECK(list_and_fetch(&dump, JIT_DUMP, &fetched) <= 2);
		}
		dump.data[at] = sound;
	}
}
