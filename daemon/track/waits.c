#include "daemon/track/waits.h"

#include "daemon/count/locks.h"
#include "libbase/clock.h"

#define PARKED_PATH "[idle]"
/* Past this many, further parked threads are counted together by application and cgroup. */
#define PARKED_OWNERS 128
/* Past this many idle threads with a stack, they are parked early. */
#define IDLE_STACKS 256
#define EARLY (10 * SECOND)
/* What is owed may include stolen time, so one look at a stack pays for only so many. */
#define MOST_LOOKS 10
#define GRAIN 1000	     /* rounder weights take less room */
#define BYTES_PER_THREAD 384 /* with what the kernel keeps for the poll */
#define BYTES_PER_TRACE 640

enum clock {
	ASLEEP,
	QUEUED,
	CLOCKS
};

/* A context, which threads share. */
struct owner {
	uint64_t hash;
	unsigned refs;
	bool is_parked;
	struct context_key key; /* owns its texts */
	int64_t parked_time;	/* of its threads, in the open slice */
};

struct watched {
	struct sighting last;
	int64_t owed[CLOCKS]; /* negative if more was counted ahead */
	int64_t changed_at;   /* when it was last seen to have run */
	int64_t counted_until;
	/* Until it is seen again: if it ends sooner than this after its birth, the polls have
	 * probably missed its like. */
	int64_t least_life;

	/* Where it was last found. With an owner but no trace, it was parked. */
	struct owner *owner;
	struct kept_trace *trace;
	enum clock clock;
	bool is_there; /* it has not run since */
	int64_t earned;
	uint64_t samples;
};

static bool is_idle(unsigned kind)
{
	return kind == WAIT_IDLE || kind == WAIT_GO;
}

static enum clock clock_of(unsigned kind)
{
	return kind == WAIT_CPU ? QUEUED : ASLEEP;
}

static uint64_t hash_of(const struct context_key *key, bool is_parked)
{
	const char *texts[] = { key->app, key->comm, key->cgroup, key->wait };
	uint64_t hash = hash_word((uint64_t)key->pid << 32 | key->tid, is_parked);

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		hash = hash_word(hash, texts[i] ? hash_bytes(texts[i], strlen(texts[i])) : 0);
	return hash;
}

static struct owner *owner_for(struct waits *waits, struct context_key key, bool is_parked)
{
	struct owner *owner = intmap_get(&waits->owners, hash_of(&key, is_parked));

	if (!owner && is_parked && waits->parked_owners >= PARKED_OWNERS) {
		key.comm = NULL;
		key.pid = key.tid = 0;
		owner = intmap_get(&waits->owners, hash_of(&key, is_parked));
	}
	if (!owner) {
		owner = ecalloc(1, sizeof(*owner));
		*owner = (struct owner){ hash_of(&key, is_parked), 0, is_parked,
					 .key = context_key_copy(&key) };
		intmap_put(&waits->owners, owner->hash, owner);
		waits->parked_owners += is_parked;
	}
	owner->refs++;
	return owner;
}

static struct due due_of(struct waits *waits, const struct owner *owner, uint64_t samples,
			 int64_t time)
{
	struct raw_slice *slice = waits->aggregator->open;

	return (struct due){ slice, aggregator_context(slice, &owner->key), owner->key.event,
			     samples, .weight = (uint64_t)time };
}

static void count_parked(struct waits *waits, struct owner *owner)
{
	if (owner->parked_time < GRAIN)
		return;
	if (!waits->parked.frames.len)
		vec_add(&waits->parked.frames, { mapped_file_of_kind(DB_IMAGE_CUT, PARKED_PATH, "",
								     &(struct mapping){ 0 }),
						 DB_NO_ADDRESS });
	struct due due = due_of(waits, owner, 1, owner->parked_time / GRAIN * GRAIN);

	trace_count(waits->deferred->tracer, &waits->parked, &due);
	owner->parked_time %= GRAIN;
}

static void count(struct waits *waits, struct watched *w)
{
	int64_t time = w->earned / GRAIN * GRAIN;

	if (w->owner && !w->trace)
		w->owner->parked_time += time;
	else if (time && w->trace)
		kept_trace_count(waits->deferred, w->trace,
				 due_of(waits, w->owner, MAX(w->samples, 1), time));
	w->earned -= time;
	w->samples = 0;
}

/* Counts what the thread has earned where it was last found, and lets go of that place. */
static void leave(struct waits *waits, struct watched *w)
{
	count(waits, w);
	struct owner *owner = TAKE(w->owner);

	w->is_there = false;
	waits->traces -= w->trace != NULL;
	if (w->trace)
		kept_trace_release(TAKE(w->trace));
	if (!owner || --owner->refs)
		return;
	count_parked(waits, owner);
	intmap_remove(&waits->owners, owner->hash);
	waits->parked_owners -= owner->is_parked;
	context_key_release(&owner->key);
	free(owner);
}

/* Takes over `trace`. Without one, the thread is parked. */
static void arrive(struct waits *waits, struct watched *w, struct kept_trace *trace)
{
	struct context_key key;
	bool is_of_go = !trace && w->owner && w->owner->key.wait == wait_kind_names[WAIT_GO];

	leave(waits, w);
	if (!waits->describe(waits->context, &w->last, &key)) {
		if (trace)
			kept_trace_release(trace);
		return;
	}
	key.wait = wait_kind_names[is_of_go ? WAIT_GO : w->last.kind];
	w->owner = owner_for(waits, key, !trace);
	w->trace = trace;
	w->clock = clock_of(w->last.kind);
	w->is_there = true;
	waits->traces += trace != NULL;
}

static void pay(struct watched *w, int64_t most)
{
	int64_t *owed = &w->owed[w->clock];

	w->earned += MIN(MAX(*owed, 0), most);
	*owed = MIN(*owed, 0);
}

static bool waits_for_lock(const struct kept_trace *kept)
{
	const struct trace *trace = kept_trace_frames(kept);
	struct lock_walk walk = { 0 };

	vec_each(frame, &trace->frames) {
		if (!lock_walk_step(&walk, *frame))
			break;
	}
	return walk.is_lock;
}

static bool should_park(const struct waits *waits, const struct watched *w)
{
	if (!is_idle(w->last.kind) ||
	    !(w->last.is_parked || (waits->is_crowded && w->last.time - w->changed_at > EARLY)))
		return false;
	return !w->is_there || (w->trace && !waits_for_lock(w->trace));
}

static void end(struct waits *waits, struct watched *w)
{
	leave(waits, w);
	free(w);
}

/* A thread that was born since the last poll has its whole life counted, and any other only what
 * follows. */
static struct watched *add(struct waits *waits, const struct sighting *s)
{
	struct watched *w = ecalloc(1, sizeof(*w));
	struct watched *former = intmap_put(&waits->threads, s->tid, w);

	if (former)
		end(waits, former);
	w->last = *s;
	w->changed_at = s->time;
	if (waits->polled_at && s->born_at >= waits->polled_at) {
		w->last = (struct sighting){ .kind = NOT_WAITING, .time = s->born_at };
		w->least_life = s->look_interval;
	}
	return w;
}

/* Brings what is owed up to this sighting. */
static void advance(struct watched *w, struct sighting s)
{
	const struct sighting *last = &w->last;
	int64_t elapsed = s.time - last->time;
	bool has_run = s.kind == NOT_WAITING || last->kind == NOT_WAITING ||
		       s.sleeps != last->sleeps || s.preemptions != last->preemptions;

	/* The kernel adds a wait for a CPU only once it is over. */
	s.queued = MAX(s.queued, last->queued + (!has_run && last->kind == WAIT_CPU ? elapsed : 0));
	w->owed[QUEUED] += s.queued - last->queued;
	w->owed[ASLEEP] += elapsed - (s.ran - last->ran) - (s.queued - last->queued);
	/* If it has not slept again, all its sleep was where it was found. */
	if (has_run && w->is_there && w->clock == ASLEEP && s.sleeps == last->sleeps &&
	    s.kind != WAIT_CPU)
		pay(w, elapsed);
	w->is_there &= !has_run && w->clock == clock_of(s.kind);
	w->changed_at = has_run ? s.time : w->changed_at;
	w->last = s;
}

void waits_sight(struct waits *waits, const struct sighting *sighting, struct kept_trace *trace)
{
	struct watched *w = intmap_get(&waits->threads, sighting->tid);

	if (!w || w->last.born_at != sighting->born_at)
		w = add(waits, sighting);
	else
		w->least_life = 0;
	int64_t elapsed = sighting->time - w->last.time;

	advance(w, *sighting);
	if (trace || should_park(waits, w))
		arrive(waits, w, trace);
	else if (!w->is_there && w->owner && w->last.time - w->changed_at > EARLY)
		leave(waits, w);
	if (!w->is_there)
		return;
	pay(w, trace && sighting->look_interval ? MOST_LOOKS * MAX(sighting->look_interval, elapsed)
						: INT64_MAX);
	w->samples++;
}

static bool drop_if_unseen(void *value, void *context)
{
	struct waits *waits = context;
	struct watched *w = value;

	/* The record of its exit may come a little after a poll has passed it over. */
	if (w->last.time >= waits->polled_at)
		return false;
	end(waits, w);
	return true;
}

void waits_end_poll(struct waits *waits, int64_t begun)
{
	intmap_sweep(&waits->threads, drop_if_unseen, waits);
	waits->polled_at = begun;
}

/* The thread is taken to have gone on as it was last seen. One that lived too briefly to be sure of
 * a look also stands for those that had none. */
void waits_end_thread(struct waits *waits, uint32_t tid, int64_t time)
{
	struct watched *w = intmap_get(&waits->threads, tid);

	if (!w || time < w->last.time)
		return;
	const struct sighting *last = &w->last;
	int64_t age = MAX(last->time - last->born_at, 1);
	int64_t rest = MAX(time - last->time, w->least_life - age);

	if (w->owner && w->clock == QUEUED)
		w->owed[QUEUED] +=
			(int64_t)((double)rest * MIN((double)last->queued / (double)age, 1));
	else if (w->owner && last->kind != NOT_WAITING && last->kind != WAIT_CPU)
		w->owed[ASLEEP] += rest;
	if (w->owner)
		pay(w, w->is_there ? INT64_MAX : MOST_LOOKS * last->look_interval);
	end(waits, intmap_remove(&waits->threads, tid));
}

void waits_count_all(struct waits *waits, int64_t now)
{
	size_t idle_stacks = 0;

	intmap_each(slot, &waits->threads) {
		struct watched *w = slot->value;
		/* A wait that has outlasted a poll is counted up to the end of the slice. */
		int64_t until = MIN(now, w->last.time + MAX(4 * w->last.look_interval, MINUTE));
		int64_t ahead = until - MAX(w->last.time, w->counted_until);

		if (w->is_there && w->changed_at < w->last.time && ahead > 0) {
			w->earned += ahead;
			w->owed[w->clock] -= ahead;
			w->counted_until = until;
		}
		idle_stacks += w->is_there && w->trace && is_idle(w->last.kind);
		count(waits, w);
	}
	intmap_each(slot, &waits->owners)
		count_parked(waits, slot->value);
	waits->is_crowded = idle_stacks > IDLE_STACKS;
}

void waits_forget_all(struct waits *waits)
{
	intmap_each(slot, &waits->owners)
		((struct owner *)slot->value)->parked_time = 0;
	intmap_each(slot, &waits->threads) {
		((struct watched *)slot->value)->earned = 0;
		end(waits, slot->value);
	}
	intmap_release(&waits->threads);
	intmap_release(&waits->owners);
	vec_each(frame, &waits->parked.frames)
		mapped_file_unref(frame->file);
	vec_release(&waits->parked.frames);
	waits->polled_at = 0;
}

size_t waits_memory(const struct waits *waits)
{
	return waits->threads.len * BYTES_PER_THREAD + waits->traces * BYTES_PER_TRACE;
}
