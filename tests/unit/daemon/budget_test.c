/* Tests the account of memory, and the team of threads. */
#include "daemon/threads/budget.h"

#include "daemon/threads/team.h"
#include "tests/unit/test.h"

#define CAP (UINT64_C(256) << 20)

TEST(uses_that_take_all_they_may_stay_within_the_cap_in_any_order)
{
	uint64_t seed = 1;
	uint64_t borrowed = 0;

	budget_set_cap(CAP);
	budget_set(BUDGET_RINGS, CAP / 3);
	for (int step = 0; step < 10000; step++) {
		seed = seed * 6364136223846793005U + 1442695040888963407U;
		enum budget_use use = 1 + (seed >> 33) % (BUDGET_USES - 1);
		bool grows = seed >> 62;
		uint64_t sum = 0;

		if (use != BUDGET_WORKERS) {
			budget_set(use, grows ? budget_limit(use) : 0);
		} else if (grows) {
			borrowed += budget_borrow(1, UINT64_MAX, 0);
		} else {
			budget_return(borrowed);
			borrowed = 0;
		}
		for (use = 0; use < BUDGET_USES; use++) {
			sum += budget_used(use);
			CHECK(use == BUDGET_RINGS ||
			      budget_limit(use) >= 2 << 20); /* none starves */
		}
		CHECK(sum <= CAP - (16 << 20));
	}
	budget_return(borrowed);
	for (enum budget_use use = 0; use < BUDGET_USES; use++)
		budget_set(use, 0);
	budget_set_cap(0);
}

TEST(a_loan_is_refused_only_while_another_worker_has_the_memory)
{
	budget_set_cap(CAP);
	uint64_t first = budget_borrow(CAP, UINT64_MAX, 0);

	CHECK(first > CAP / 2 && first < CAP && !budget_borrow(1 << 20, 1 << 20, 0));
	budget_return(first);
	CHECK(budget_borrow(1 << 20, 1 << 20, 0) == 1 << 20);
	budget_return(1 << 20);
	budget_set_cap(0);
}

TEST(what_waits_for_a_table_does_not_take_the_tables_room)
{
	budget_set_cap(CAP);
	uint64_t room = budget_limit(BUDGET_TABLES);

	budget_set(BUDGET_STACKS, budget_limit(BUDGET_STACKS));
	uint64_t loan = budget_borrow(1, UINT64_MAX, 0);

	CHECK(budget_limit(BUDGET_TABLES) < room / 2);
	CHECK_EQ(budget_lasting_limit(BUDGET_TABLES), room);
	budget_return(loan);
	budget_set(BUDGET_STACKS, 0);
	budget_set_cap(0);
}

static void note_item(void *done, void *own, size_t item)
{
	++*(size_t *)own;
	((uint8_t *)done)[item]++;
}

TEST(a_team_does_each_item_once_and_its_helpers_take_part)
{
	struct team *team = team_new(sizeof(size_t));
	uint8_t done[4096];
	bool was_helped = false;

	/* The caller never waits for a helper, so go on until one has been in time. */
	for (size_t round = 0; round < 200 || !was_helped; round++) {
		size_t items = round * 37 % sizeof(done);
		size_t own = 0;

		memset(done, 0, sizeof(done));
		team_run(team, 3, note_item, done, &own, items);
		for (size_t i = 0; i < sizeof(done); i++)
			CHECK(done[i] == (i < items));
		was_helped |= own < items;
	}
	team_free(team);
}
