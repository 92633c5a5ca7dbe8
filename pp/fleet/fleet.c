#include "pp/fleet/fleet.h"

#include "pp/fleet/canceller.h"
#include "pp/fleet/inquiry.h"
#include "pp/fleet/server/rowbinary.h"

#define TIMEOUT 1800 /* seconds */

struct fleet {
	struct sample_source source;
	struct client client;
	struct slice_list list;
	struct canceller canceller;
};

static void inquiry_release(struct inquiry *inquiry)
{
	parts_release(&inquiry->parts);
	buf_release(&inquiry->days);
	buf_release(&inquiry->filter);
	framing_release(&inquiry->framing);
}

/* A flat query needs stacks only if the selected days have language frames. */
static struct error *choose_framing(struct inquiry *inquiry, struct fleet_days days)
{
	struct cursor c;

	inquiry->framing = (struct framing){ .profile = inquiry->profile,
					     .is_flat = !(inquiry->keys & BY_STACK) };
	if (!framing_moves_samples(inquiry->profile, inquiry->keys))
		return NULL;
	TRY(client_select(inquiry->client, NULL, &c,
			  "SELECT id FROM code WHERE " IN_DAYS " AND kind = %d LIMIT 1", days.first,
			  days.last, DB_IMAGE_LANGUAGE));
	inquiry->moves_samples = cursor_left(&c) && row_u64(&c);
	inquiry->keys |= inquiry->moves_samples ? BY_STACK : 0U;
	return client_check(inquiry->client, &c);
}

/* Summaries have contexts and functions, but no addresses, stacks or tasks. */
static struct grain choose_grain(const struct query *query, unsigned keys)
{
	const struct selection *selection = &query->selection;

	if (!query->needs.totals_only &&
	    ((keys & (BY_ADDRESS | BY_STACK | BY_PID | BY_TID | BY_CPU)) || selection->pids.len ||
	     selection->tids.len || selection->cpus.len))
		return (struct grain){ 0 };
	return keys & BY_TIME ? (struct grain){ MAX(query->step, FLEET_BEAT), query->step }
			      : (struct grain){ .longest = DAY };
}

static struct error *scan_once(struct fleet *fleet, struct profile *profile, unsigned keys,
			       struct texts *notes)
{
	scoped(inquiry_release) struct inquiry inquiry = {
		.client = &fleet->client, .profile = profile, .keys = keys, .notes = notes
	};
	const struct query *query = profile->query;

	if (!query->needs.totals_only)
		TRY(choose_framing(&inquiry, fleet->list.days));
	inquiry.grain = choose_grain(query, inquiry.keys);
	TRY(slice_list_fill(&fleet->list, query->selection.range, inquiry.grain));
	TRY(inquiry_cover(&inquiry, &fleet->list));
	if (!profile->coverage.slices || query->needs.totals_only)
		return NULL;
	return inquiry_filter(&inquiry) ?: inquiry_sum(&inquiry);
}

/* A replica may get a commit a moment before its rows, so a scan that misses rows starts anew. */
static struct error *inquire(struct fleet *fleet, struct profile *profile, unsigned keys,
			     struct texts *notes)
{
	const struct query *query = profile->query;

	TRY(slice_list_choose_hosts(&fleet->list, &query->selection, notes));
	for (unsigned waits = 0;;) {
		scoped(texts_release) struct texts said = { 0 };
		struct error *err = scan_once(fleet, profile, keys, &said);
		bool misses_rows = err ? err->kind == ERROR_CORRUPT : profile->coverage.partial;

		if (!misses_rows || !client_awaits_rows(&fleet->client, &waits)) {
			vec_each(note, &said)
				texts_add_once(notes, "%s", *note);
			return err;
		}
		error_free(err);
		profile_release(profile);
		*profile = (struct profile){ .query = query };
		fleet->list.is_filled = false;
	}
}

static struct error *scan(struct sample_source *source, struct profile *profile, unsigned keys,
			  struct texts *notes)
{
	struct fleet *fleet = (struct fleet *)source;

	canceller_arm(&fleet->canceller, true);
	struct error *err = inquire(fleet, profile, keys, notes);

	canceller_arm(&fleet->canceller, false);
	return err;
}

static struct error *held(struct sample_source *source, struct db_range *out)
{
	struct fleet *fleet = (struct fleet *)source;
	struct cursor c;

	TRY(client_select(
		&fleet->client, NULL, &c,
		"SELECT count(), min(since_ns), max(until_ns) FROM slices WHERE day >= toDate(%u)",
		fleet->list.first_day));
	bool has_any = row_u64(&c);

	out->since = has_any ? (int64_t)row_u64(&c) : INT64_MAX;
	out->until = has_any ? (int64_t)row_u64(&c) : INT64_MIN;
	return has_any ? client_check(&fleet->client, &c) : NULL;
}

static void close_fleet(struct sample_source *source)
{
	struct fleet *fleet = (struct fleet *)source;

	canceller_release(&fleet->canceller);
	slice_list_release(&fleet->list);
	client_release(&fleet->client);
	free(fleet);
}

struct error *fleet_open(struct selection *selection, const char *since, const char *until)
{
	struct fleet *fleet = ecalloc(1, sizeof(*fleet));
	struct fleet_facts facts;

	fleet->source = (struct sample_source){ scan, held, close_fleet };
	fleet->client.timeout = TIMEOUT;
	fleet->list.client = &fleet->client;
	selection->source = &fleet->source;
	selection->directory = "/dev/null"; /* a fleet keeps no binaries or sources */
	TRY(fleet_address_parse(selection->database, &fleet->client.address));
	TRY(client_log_in(&fleet->client, NULL));
	TRY(canceller_start(&fleet->canceller, &fleet->client));
	TRY(schema_read(&fleet->client, &facts));
	fleet->list.first_day = facts.first_day;
	fleet->list.has_summaries = facts.has_summaries;
	return slice_list_resolve(&fleet->list, since, until, selection);
}
