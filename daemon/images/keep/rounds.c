#include "daemon/images/keep/rounds.h"

#include "libbase/clock.h"
#include "libbase/sort.h"

#define MOST_IMAGES 128
#define MOST_ADDRESSES 2048
#define FIRST_PAUSE (5 * SECOND)
#define LONGEST_PAUSE HOUR
#define NEW_FOR MINUTE

struct round {
	struct mapped_file *file; /* its latest mapping, while it has addresses */
	char id[DB_ID_TEXT];
	struct image_facts facts; /* without segments */
	SET(uint64_t) addresses;
	int64_t due_at, pause;
};

struct round *rounds_find(struct rounds *rounds, struct mapped_file *file, const char *id,
			  const struct image_facts *facts)
{
	if (!(facts->flags & IMAGE_HAS_LINES) && !id[DB_HASH_DIGITS])
		return NULL;
	uint64_t key = hash_text(id);
	struct round *round = intmap_get(&rounds->by_id, key);

	if (!round && rounds->by_id.len >= MOST_IMAGES)
		return NULL;
	if (!round) {
		intmap_put(&rounds->by_id, key, round = ecalloc(1, sizeof(*round)));
		memcpy(round->id, id, sizeof(round->id));
		round->facts = *facts;
		memset(&round->facts.segments, 0, sizeof(round->facts.segments));
	}
	mapped_file_unref(round->file);
	round->file = mapped_file_ref(file);
	return round;
}

void round_add(struct round *round, uint64_t address)
{
	if (round->addresses.len < MOST_ADDRESSES && address != DB_NO_ADDRESS)
		set_intern(&round->addresses, &address);
}

static void begin(struct round *round, struct copier *copier)
{
	size_t count = round->addresses.len;

	sort_by_key(round->addresses.at, count, sizeof(*round->addresses.at));
	if (count)
		copier_request_sources(copier, round->file, round->id, &round->facts,
				       TAKE(round->addresses.at), count);
	set_release(&round->addresses);
	mapped_file_unref(TAKE(round->file));
}

/* An image that has not been sampled for a whole pause is forgotten. */
static bool begin_if_due(void *value, void *copier)
{
	struct round *round = value;
	int64_t now = clock_monotonic();

	if (now < round->due_at)
		return false;
	if (!round->file && now < round->due_at + MAX(round->pause, NEW_FOR))
		return false;
	if (!round->file) {
		free(round);
		return true;
	}
	begin(round, copier);
	round->pause = MIN(MAX(2 * round->pause, FIRST_PAUSE), LONGEST_PAUSE);
	round->due_at = now + round->pause;
	return false;
}

void rounds_end_slice(struct rounds *rounds, struct copier *copier)
{
	intmap_sweep(&rounds->by_id, begin_if_due, copier);
}

void rounds_finish(struct rounds *rounds, struct copier *copier)
{
	intmap_each(slot, &rounds->by_id) {
		struct round *round = slot->value;

		if (round->pause > NEW_FOR)
			round->addresses.len = 0;
		begin(round, copier);
		free(round);
	}
	intmap_release(&rounds->by_id);
}
