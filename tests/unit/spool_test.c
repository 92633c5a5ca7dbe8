/* Tests that a spool sorts stably, even with more data than it holds in memory. */
#include "events/perfdata/spool.h"

#include "tests/unit/test.h"

#define ITEMS 200000

TEST(a_spool_sorts_more_than_it_holds_and_keeps_ties_in_order)
{
	static const uint8_t filling[70000];
	struct spool *spool;
	struct spool_item item;
	struct spool_item last = { 0 };

	CHECK_OK(spool_open(&spool));
	for (uint32_t i = 1; i <= ITEMS; i++) {
		int64_t time =
			(int64_t)(i % 7 ? i / 100 + test_random(5) : test_random(ITEMS / 100));

		CHECK_OK(spool_add(
			spool, cursor_over(&i, sizeof(i)),
			(struct spool_item){
				time, i,
				cursor_over(filling, i % 9973 ? i % 90 : sizeof(filling)) }));
	}
	for (size_t seen = 0; seen < ITEMS; seen++, last = item) {
		CHECK_OK(spool_next(spool, &item));
		CHECK(item.time > last.time || (item.time == last.time && item.kind > last.kind));
		CHECK_EQ(cursor_u32(&item.bytes), item.kind);
		CHECK_EQ(cursor_left(&item.bytes),
			 item.kind % 9973 ? item.kind % 90 : sizeof(filling));
	}
	CHECK_OK(spool_next(spool, &item));
	CHECK_EQ(item.bytes.len, 0);
	spool_close(spool);
}
