#include "pp/scan/scan.h"

#include "pp/scan/prune.h"
#include "pp/scan/scan_parts.h"
#include "pp/scan/scan_rows.h"
#include "pp/scan/slices.h"

/* With fewer samples in the range, all their callers are read, however long that takes. */
#define PRUNED_FROM 100000000

struct attempt {
	struct scanner scanner;
	struct db_snapshot *snapshot;
	const struct texts *unreadable; /* summaries, by path */
	bool takes_pruned, takes_lumps;
	/* Holds only images, to ask once for each whether it has more names by now. */
	struct scanner images;
	bool has_lost_epoch;
};

static struct db_grain grain_of(const struct scanner *scanner)
{
	const struct query *query = scanner->profile->query;
	const struct selection *selection = &query->selection;
	unsigned keys = scanner->keys;
	struct db_grain grain = {
		DB_BY_IMAGE, (keys & BY_STACK) || framing_moves_samples(scanner->profile, keys)
	};

	if (query->needs.totals_only && !(keys & BY_SLICE))
		return (struct db_grain){ DB_BY_IMAGE, false };
	if ((keys & (BY_PID | BY_TID | BY_CPU | BY_SLICE)) || selection->pids.len ||
	    selection->tids.len || selection->cpus.len)
		grain.code = DB_BY_TASK;
	else if (keys & BY_ADDRESS)
		grain.code = DB_BY_ADDRESS;
	else if (keys & BY_SYMBOL)
		grain.code = DB_BY_FUNCTION;
	else if (!(keys & ~(unsigned)(BY_APP | BY_LABELS | BY_TIME | BY_HOST)) &&
		 !selection_needs_detail(selection))
		grain.code = DB_BY_APP;
	return grain;
}

/* Whether a debug file has appeared for an image whose unnamed addresses the summary has lumped
 * together. */
static bool hides_new_names(struct attempt *a, const struct db_source *summary)
{
	const struct db_tables *from = &summary->segment.tables;

	if (a->takes_lumps || !(a->scanner.keys & BY_SYMBOL) ||
	    db_summary_shapes[summary->kind].grain.code != DB_BY_FUNCTION)
		return false;
	vec_each(image, &from->images) {
		if (!db_keeps_unnamed(image) &&
		    scanner_may_name_more(&a->images,
					  db_copy_image(&a->images.profile->tables, from, *image)))
			return true;
	}
	return false;
}

static bool trusts(void *context, const struct db_source *summary)
{
	struct attempt *a = context;
	bool needs_callers = grain_of(&a->scanner).has_callers;

	vec_each(path, a->unreadable) {
		if (streq(*path, summary->segment.name.text))
			return false;
	}
	return !(summary->rarity && needs_callers && !a->takes_pruned) &&
	       !hides_new_names(a, summary);
}

static uint32_t take(void *context, const struct db_source *source, uint32_t slice)
{
	const struct attempt *a = context;

	return slices_take(&a->scanner, db_snapshot_range(a->snapshot), &source->segment.tables,
			   slice, db_source_span(source, slice));
}

static void skip(void *context, const struct db_epoch *epoch, struct error *err)
{
	struct attempt *a = context;

	scan_note_damage(&a->scanner, err);
	a->has_lost_epoch |= db_snapshot_epoch_is_gone(a->snapshot, epoch);
}

static void plan(struct attempt *a, struct db_parts *out)
{
	const struct query *query = a->scanner.profile->query;
	const struct db_manifest *manifest = db_snapshot_manifest(a->snapshot);
	struct db_question question = { .db = db_snapshot_directory(a->snapshot),
					.range = db_snapshot_range(a->snapshot),
					.grain = grain_of(&a->scanner),
					.step = a->scanner.keys & BY_TIME ? query->step : 0,
					.context = a,
					.trusts = trusts,
					.take = take,
					.skip = skip };
	uint64_t samples = 0;

	vec_each(epoch, &manifest->epochs)
		samples += db_range_has_epoch(&question.range, epoch) ? epoch->samples : 0;
	/* Flat counts stay exact, even where they depend on callers. */
	a->takes_pruned =
		(a->scanner.keys & BY_STACK) && (samples >= PRUNED_FROM || query->max_buckets);
	db_plan_reading(&question, DB_PERIOD_KINDS, manifest->epochs.at, db_epochs_end(manifest),
			out);
}

static void scan_record(struct attempt *a, size_t index)
{
	scoped(db_segment_release) struct db_segment record = { 0 };
	scoped(vec_free) VEC(uint32_t) steps = { 0 };
	struct error *err = db_snapshot_open_segment(a->snapshot, index, &record);
	const struct db_tables *from = &record.tables;
	bool has_any = false;

	scan_note_damage(&a->scanner, err);
	for (uint32_t i = 0; !err && i < from->slices.len; i++) {
		vec_add(&steps, slices_take(&a->scanner, db_snapshot_range(a->snapshot), from, i,
					    db_span_of(from, &from->slices.at[i])));
		has_any |= steps.at[i] != LEFT_OUT;
	}
	if (has_any && !a->scanner.profile->query->needs.totals_only)
		scan_rows(&a->scanner, &record, steps.at);
}

/* Adds the summaries that turn out to be unreadable to the list. */
static struct error *try_scan(struct attempt *a, struct texts *unreadable)
{
	const struct query *query = a->scanner.profile->query;
	scoped(db_parts_release) struct db_parts parts = { 0 };
	scoped(pruner_release) struct pruner pruner = { .profile = a->scanner.profile,
							.is_off = query->selection.symbols.len };

	vec_each(damage, db_snapshot_damage(a->snapshot))
		scan_note_damage(&a->scanner, error_corrupt("%s", *damage));
	plan(a, &parts);
	for (size_t i = 0; i < db_snapshot_segment_count(a->snapshot); i++) {
		if (!db_snapshot_epoch(a->snapshot, i))
			scan_record(a, i);
	}
	scoped(free_pointer) bool *is_damaged = ecalloc(parts.len, sizeof(bool));

	if (!query->needs.totals_only)
		scan_parts(&a->scanner, &pruner, db_snapshot_directory(a->snapshot), &parts,
			   unreadable, is_damaged);
	for (size_t i = 0; i < parts.len; i++)
		a->has_lost_epoch |=
			is_damaged[i] &&
			db_snapshot_epoch_is_gone(a->snapshot, parts.at[i].period.first);
	if (a->has_lost_epoch)
		return error_remedy(
			error_failed("samples were deleted from %s while they were being read",
				     query->selection.database),
			"run the command again");
	prune_finish(&pruner);
	return NULL;
}

struct error *scan_database(struct profile *profile, unsigned keys, bool takes_lumps,
			    struct texts *notes)
{
	const struct query *query = profile->query;
	scoped(texts_release) struct texts unreadable = { 0 };

	/* The slices are counted before their samples are read, so it takes a new start to do
	 * without a summary. */
	for (;;) {
		scoped(db_snapshot_closep) struct db_snapshot *snapshot = NULL;
		scoped(profile_release) struct profile images = { .query = query };
		scoped(texts_release) struct texts said = { 0 };
		size_t known = unreadable.len;

		TRY(scan_open(profile, query->selection.range, &snapshot));
		struct attempt a = {
			.scanner = { .profile = profile, .keys = keys, .notes = &said },
			.snapshot = snapshot,
			.unreadable = &unreadable,
			.takes_lumps = takes_lumps,
			.images.profile = &images
		};
		struct error *err = try_scan(&a, &unreadable);

		scanner_release(&a.scanner);
		scanner_release(&a.images);
		if (err || unreadable.len == known) {
			vec_each(note, &said)
				texts_add_once(notes, "%s", *note);
			return err;
		}
		profile_release(profile);
		*profile = (struct profile){ .query = query };
	}
}
