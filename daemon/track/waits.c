#include "daemon/track/waits.h"

#include "daemon/count/locks.h"
#include "libbase/clock.h"

#define PARKED_PATH "[idle]"
#define UNSEEN_PATH "[unseen]"
/* Past this many, further parked threads are counted together by application and cgroup. */
#define PARKED_OWNERS 128
/* Past this many idle threads with a stack, they are parked early. */
#define IDLE_STACKS 256
#define EARLY (10 * SECOND)
/* Time that is owed for more than so many looks goes to the last place, so that it is not counted
 * in a lump much later. Without such a place, it is counted as unseen. */
#define MOST_LOOKS 10
#define SHORTEST_LOOK (200 * MILLISECOND)
#define GRAIN 1000	     /* rounder weights take less room */
#define BYTES_PER_THREAD 576 /* with what the kernel keeps for the poll */
#define BYTES_PER_TRACE 640

/* A context, which threads share. */
struct owner {
	uint64_t hash;
	unsigned refs;
	bool is_parked;
	struct context_key key; /* owns its texts */
	int64_t parked_time;	/* of its threads, in the open slice */
};

/* A thread's time in the waits of one ration, and where it was last found in such a wait. The
 * rations' stacks are read at different rates, so their time must be kept apart. */
struct account {
	int64_t owed;		  /* negative if more was counted ahead */
	struct owner *owner;	  /* NULL if there is no such place */
	struct kept_trace *trace; /* NULL if the thread was parked */
	int64_t earned;		  /* by that place, in the open slice */
	uint64_t samples;
};

struct watched {
	struct sighting last;
	struct account accounts[RATIONS];
	int64_t slept;		 /* since it was last found asleep; no account has this yet */
	struct account *asleep;	 /* the one of that sleep, or NULL */
	struct account *present; /* the one whose place the thread has not left since; or NULL */
	int64_t changed_at;	 /* when it was last seen to have run */
	int64_t counted_until;
	int64_t lag;
	/* Until it is seen again: if it ends sooner than this after its birth, the polls have
	 * probably missed its like. */
	int64_t least_life;
};

static bool is_idle(unsigned kind)
{
	return kind == WAIT_IDLE || kind == WAIT_GO;
}

static bool is_asleep(const struct sighting *s)
{
	return s->kind != NOT_WAITING && s->kind != WAIT_CPU;
}

static struct account *account_of(struct watched *w, const struct sighting *s)
{
	return &w->accounts[MIN(s->ration, RATIONS - 1)];
}

static uint64_t hash_of(const struct context_key *key, bool is_parked)
{
	const char *texts[] = { key->app, key->comm, key->cgroup, key->wait };
	uint64_t hash = hash_word((uint64_t)key->pid << 32 | key->tid, is_parked);

	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		hash = hash_word(hash, texts[i] ? hash_text(texts[i]) : 0);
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

static struct due due_of(struct waits *waits, const struct context_key *key, uint64_t samples,
			 int64_t time)
{
	struct raw_slice *slice = waits->aggregator->open;

	return (struct due){ slice, aggregator_context(slice, key), key->event, samples,
			     .weight = (uint64_t)time };
}

/* Counts time under a stack of one frame, whose image is called `path`. */
static void count_without_stack(struct waits *waits, struct trace *trace, const char *path,
				struct due due)
{
	if (!trace->frames.len)
		vec_add(&trace->frames,
			{ mapped_file_of_kind(DB_IMAGE_CUT, path, "", &(struct mapping){ 0 }),
			  DB_NO_ADDRESS });
	trace_count(waits->deferred->tracer, trace, &due);
}

static void count_parked(struct waits *waits, struct owner *owner)
{
	if (owner->parked_time < GRAIN)
		return;
	count_without_stack(waits, &waits->parked, PARKED_PATH,
			    due_of(waits, &owner->key, 1, owner->parked_time / GRAIN * GRAIN));
	owner->parked_time %= GRAIN;
}

static void count(struct waits *waits, struct account *account)
{
	int64_t time = account->earned / GRAIN * GRAIN;

	if (!account->owner)
		return;
	if (!account->trace)
		account->owner->parked_time += time;
	else if (time)
		kept_trace_count(
			waits->deferred, account->trace,
			due_of(waits, &account->owner->key, MAX(account->samples, 1), time));
	account->earned -= time;
	account->samples = 0;
}

/* Counts what the account's place has earned, and lets go of that place. */
static void leave(struct waits *waits, struct account *account)
{
	count(waits, account);
	struct owner *owner = TAKE(account->owner);

	waits->traces -= account->trace != NULL;
	if (account->trace)
		kept_trace_release(TAKE(account->trace));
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
	struct account *account = account_of(w, &w->last);
	const char *go = wait_kind_names[WAIT_GO];
	struct context_key key;

	if (!waits->describe(waits->context, &w->last, &key)) {
		if (trace)
			kept_trace_release(trace);
		return;
	}
	/* Only a stack shows that a thread is Go's. */
	key.wait = !trace && account->owner && account->owner->key.wait == go
			   ? go
			   : wait_kind_names[w->last.kind];
	struct owner *owner = owner_for(waits, key, !trace);

	leave(waits, account);
	account->owner = owner;
	account->trace = trace;
	waits->traces += trace != NULL;
	w->present = account;
}

/* Gives the account's place what is owed beyond `rest`. */
static void pay(struct account *account, int64_t rest)
{
	if (account->owner)
		account->earned += MAX(account->owed - rest, 0);
	account->owed = MIN(account->owed, rest);
}

/* Moves the sleep beyond `rest` to the account of the last sleep. It first makes up for what any of
 * them has counted ahead. */
static void assign_sleep(struct watched *w, int64_t rest)
{
	if (!w->asleep || (rest && w->slept <= rest))
		return;
	for (struct account *a = w->accounts; a < w->accounts + RATION_QUEUED; a++) {
		w->slept += MIN(a->owed, 0);
		a->owed = MAX(a->owed, 0);
	}
	w->asleep->owed += w->slept - rest;
	w->slept = rest;
}

static void count_unseen_wait(struct waits *waits, const struct watched *w, const char *kind,
			      int64_t time)
{
	struct context_key key;

	if (time < MILLISECOND || !waits->describe(waits->context, &w->last, &key))
		return;
	key.wait = kind;
	count_without_stack(waits, &waits->unseen, UNSEEN_PATH,
			    due_of(waits, &key, 1, time / GRAIN * GRAIN));
}

/* Counts the time beyond `rest` for which no poll has read a stack. A sleep has a kind only if the
 * polls have shown which. A new thread that was seen only once is left out, because the short
 * threads that were found waiting are scaled up to include it. */
static void count_unseen(struct waits *waits, const struct watched *w, int64_t rest)
{
	if (w->least_life)
		return;
	count_unseen_wait(waits, w, NULL, w->slept - rest);
	for (enum ration ration = 0; ration < RATIONS; ration++) {
		const char *kind = ration == RATION_HELD_UP  ? NULL
				   : ration == RATION_QUEUED ? wait_kind_names[WAIT_CPU]
							     : wait_kind_names[WAIT_IDLE];

		if (!w->accounts[ration].owner)
			count_unseen_wait(waits, w, kind, w->accounts[ration].owed - rest);
	}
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
	return !w->present || (w->present->trace && !waits_for_lock(w->present->trace));
}

static void end(struct waits *waits, struct watched *w)
{
	for (enum ration ration = 0; ration < RATIONS; ration++)
		leave(waits, &w->accounts[ration]);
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
	w->accounts[RATION_QUEUED].owed += s.queued - last->queued;
	int64_t rest = elapsed - (s.ran - last->ran) - (s.queued - last->queued);

	/* Without a sleep, the rest was taken by interrupts or the hypervisor. Or the clocks lag,
	 * and a later rest is negative. */
	if (s.sleeps == last->sleeps && (last->kind == NOT_WAITING || last->kind == WAIT_CPU)) {
		w->lag = MIN(w->lag + rest, elapsed);
		rest = MIN(w->lag, 0);
		w->lag -= rest;
	}
	w->slept += rest;
	/* If it has not slept again, all its sleep was where it was found. */
	if (has_run && w->present && w->present == w->asleep && s.sleeps == last->sleeps &&
	    s.kind != WAIT_CPU) {
		assign_sleep(w, 0);
		pay(w->present, 0);
	}
	if (is_asleep(&s)) {
		/* It may be long before the thread waits in the former way again. */
		if (w->asleep && w->asleep != account_of(w, &s) && w->asleep->owner)
			pay(w->asleep, 0);
		w->asleep = account_of(w, &s);
		assign_sleep(w, 0);
	}
	if (has_run || w->present != account_of(w, &s))
		w->present = NULL;
	w->changed_at = has_run ? s.time : w->changed_at;
	w->last = s;
}

/* Few stacks are read of threads that idle at their usual depth. The last one stands for the next
 * sightings too, so that their time is not counted later in a lump. */
static bool is_as_before(const struct watched *w, const struct account *account)
{
	return account == &w->accounts[RATION_IDLE] && account->owner;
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
	int64_t most_owed = MOST_LOOKS * MAX(MAX(sighting->look_interval, elapsed), SHORTEST_LOOK);

	assign_sleep(w, most_owed);
	count_unseen(waits, w, most_owed);
	w->slept = MIN(w->slept, most_owed);
	for (struct account *a = w->accounts; a < w->accounts + RATIONS; a++) {
		pay(a, a == w->present || is_as_before(w, a) ? 0 : most_owed);
		if (a != w->present && a->owner && sighting->time - w->changed_at > EARLY)
			leave(waits, a);
	}
	if (w->present)
		w->present->samples++;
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

static bool has_lasted(const struct watched *w)
{
	return w->present && w->changed_at < w->last.time;
}

/* A thread that was seen in only one wait is taken to have stayed in it, and any other to have gone
 * on as in its life so far. One that lived too briefly to be sure of a look also stands for those
 * that had none. */
void waits_end_thread(struct waits *waits, uint32_t tid, int64_t time)
{
	struct watched *w = intmap_get(&waits->threads, tid);

	if (!w || time < w->last.time)
		return;
	const struct sighting *last = &w->last;
	int64_t age = MAX(last->time - last->born_at, 1);
	int64_t rest = MAX(time - last->time, w->least_life - age);
	double part = (double)rest / (double)age;

	if (!has_lasted(w) && !(w->least_life && w->present && w->present == w->asleep)) {
		w->slept += (int64_t)(part * (double)(age - last->ran - last->queued));
		w->accounts[RATION_QUEUED].owed += (int64_t)(part * (double)last->queued);
	} else {
		w->present->owed += rest;
	}
	assign_sleep(w, 0);
	count_unseen(waits, w, 0);
	for (enum ration ration = 0; ration < RATIONS; ration++)
		pay(&w->accounts[ration], 0);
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

		if (has_lasted(w) && ahead > 0) {
			w->present->earned += ahead;
			w->present->owed -= ahead;
			w->counted_until = until;
		}
		idle_stacks += w->present && w->present->trace && is_idle(w->last.kind);
		for (enum ration ration = 0; ration < RATIONS; ration++)
			count(waits, &w->accounts[ration]);
	}
	intmap_each(slot, &waits->owners)
		count_parked(waits, slot->value);
	waits->is_crowded = idle_stacks > IDLE_STACKS;
}

static void release_frames(struct trace *trace)
{
	vec_each(frame, &trace->frames)
		mapped_file_unref(frame->file);
	vec_release(&trace->frames);
}

void waits_forget_all(struct waits *waits)
{
	intmap_each(slot, &waits->owners)
		((struct owner *)slot->value)->parked_time = 0;
	intmap_each(slot, &waits->threads) {
		struct watched *w = slot->value;

		for (enum ration ration = 0; ration < RATIONS; ration++)
			w->accounts[ration].earned = 0;
		end(waits, w);
	}
	intmap_release(&waits->threads);
	intmap_release(&waits->owners);
	release_frames(&waits->parked);
	release_frames(&waits->unseen);
	waits->polled_at = 0;
}

size_t waits_memory(const struct waits *waits)
{
	return waits->threads.len * BYTES_PER_THREAD + waits->traces * BYTES_PER_TRACE;
}
