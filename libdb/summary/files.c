#include "libdb/summary/files.h"

#include <stdio.h>

#include "libbase/clock.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libdb/summary/draft.h"

#define DRAFT_SUFFIX ".new"
#define SHORT_EPOCH (5 * MINUTE)
#define FEW_SAMPLES 2000000
#define BYTES_IF_REPEATING 2
#define LARGEST_SUMMARY (256 << 20)

/* If all callers would take too much memory, the rare ones are pruned, further at each try. */
static const uint64_t rarities[] = { 0, 100000, 10000 };

struct finder {
	const struct db_manifest *manifest;
	struct db_summary_times times;
	struct strpool known; /* the paths that are not due */
};

static bool is_due(const struct finder *f, const struct db_period *period)
{
	if (period->kind != DB_PERIOD_EPOCH &&
	    (db_period_goes_on(period, f->manifest, f->times.now) ||
	     db_period_start(period) < f->times.cutoff))
		return false;
	return db_period_needs_file(period) &&
	       !strpool_find(&f->known, db_period_path(period).text);
}

static void find_due(const struct finder *f, enum db_period_kind kind, const struct db_epoch *first,
		     const struct db_epoch *end, struct db_period *out)
{
	db_each_period(period, kind, first, end) {
		if (is_due(f, &period))
			*out = period;
		if (kind != DB_PERIOD_EPOCH)
			find_due(f, kind - 1, period.first, period.end, out);
	}
}

bool db_summaries_find_due(int db, const struct db_manifest *manifest,
			   struct db_summary_times times, struct db_period *out)
{
	struct finder f = { .manifest = manifest, .times = times };
	scoped(texts_release) struct texts names = { 0 };

	dir_list_sorted(db, DB_SUMMARIES, &names);
	vec_each(name, &names) {
		scoped(free_pointer) char *path = eformat(DB_SUMMARIES "/%s", *name);

		strpool_add(&f.known, path);
	}
	for (size_t i = 0; times.avoided && i < times.avoided->len; i++)
		strpool_add(&f.known, times.avoided->at[i]);
	*out = (struct db_period){ 0 };
	find_due(&f, DB_PERIOD_KINDS - 1, manifest->epochs.at, db_epochs_end(manifest), out);
	strpool_release(&f.known);
	return out->first;
}

/* Appends one summary to `file`. `index` stays empty if there is no use for it. */
static struct error *try_summary(struct db_draft settings, struct buf *file,
				 struct db_section *index)
{
	scoped(db_draft_release) struct db_draft draft = settings;
	size_t start = file->len;

	TRY(db_draft_plan(&draft));
	if (db_draft_is_needless(&draft))
		return NULL;
	TRY(db_draft_fill(&draft));
	TRY(db_draft_encode(&draft, file, index));
	if (file->len - start > draft.max_bytes) {
		file->len = start;
		*index = (struct db_section){ 0 };
	}
	return NULL;
}

static bool is_worth_trying(const struct db_period *period, const struct db_summary_shape *shape)
{
	int64_t width = shape->widths[period->kind];
	uint64_t samples = 0;

	for (const struct db_epoch *epoch = period->first; epoch < period->end; epoch++)
		samples += epoch->samples;
	/* Few samples that hardly repeat are read quickly, and only flat sums would gain. */
	if (samples < FEW_SAMPLES && db_period_bytes(period) > samples * BYTES_IF_REPEATING &&
	    (shape->grain.has_callers || shape->grain.code == DB_BY_ADDRESS))
		return false;
	/* In a short epoch, callers hardly repeat. */
	if (period->kind == DB_PERIOD_EPOCH && shape->grain.has_callers &&
	    period->first->end - period->first->start < SHORT_EPOCH)
		return false;
	return width && (shape->grain.code != DB_BY_APP || db_period_has_totals(period));
}

/* One that is too large is left out. */
static struct error *add_summary(struct db_draft settings, struct buf *file,
				 struct db_section *index)
{
	const struct db_summary_shape *shape = &db_summary_shapes[settings.kind];
	/* Readers take pruned callers only for long ranges, which shorter periods hardly help. */
	bool may_prune = shape->grain.has_callers && settings.period.kind >= DB_PERIOD_HOUR;

	if (!is_worth_trying(&settings.period, shape))
		return NULL;
	for (size_t i = 0; i < (may_prune ? ARRAY_LEN(rarities) : 1); i++) {
		settings.prunes_below = rarities[i];
		struct error *err = try_summary(settings, file, index);

		if (!err || (err->errnum != EFBIG && err->errnum != ENOMEM))
			return err;
		bool is_too_large = err->errnum == EFBIG;

		error_free(err);
		if (is_too_large)
			break;
	}
	return NULL;
}

static struct error *publish(struct db_quota *quota, const char *path, const struct buf *file)
{
	scoped(free_pointer) char *draft = eformat("%s" DRAFT_SUFFIX, path_base(path));
	scoped(fd_close) int dir = -1;

	TRY(dir_ensure(quota->dir, DB_SUMMARIES, &dir));
	unlinkat(dir, draft, 0); /* what a crash left */
	TRY(db_quota_create(quota, dir, draft, file));
	if (renameat(dir, draft, dir, path_base(path)) != 0)
		return error_os(errno, "cannot create %s", path);
	return NULL;
}

/* The stacks may take more, because they keep the slices apart, and a reader needs only its own. */
static uint64_t most_bytes(const struct db_period *period, enum db_summary_kind kind)
{
	return MIN(db_period_bytes(period) / (kind == DB_SUMMARY_STACKS ? 2 : 4), LARGEST_SUMMARY);
}

struct error *db_summaries_write(struct db_quota *quota, const struct db_period *period,
				 uint64_t memory, const struct db_pacer *pacer)
{
	scoped(buf_release) struct buf file = { 0 };
	struct db_section indexes[DB_CONTENTS_ENTRIES] = { 0 };
	struct db_draft settings = {
		.db = quota->dir,
		.period = *period,
		.pacer = pacer,
	};

	for (; settings.kind < DB_SUMMARY_KINDS; settings.kind++) {
		settings.max_bytes = most_bytes(period, settings.kind);
		settings.max_memory = memory - MIN(memory, 2 * file.len);
		TRY(add_summary(settings, &file, &indexes[settings.kind]));
	}
	/* Even a file without summaries shows that the period has been dealt with. */
	db_summary_put_contents(indexes, &file);
	return publish(quota, db_period_path(period).text, &file);
}

struct error *db_summaries_sweep(int db, const struct db_manifest *manifest, bool spares_drafts)
{
	scoped(texts_release) struct texts names = { 0 };
	scoped(strpool_release) struct strpool live = { 0 };
	scoped(fd_close) int dir = -1;

	if (failed(dir_open(db, DB_SUMMARIES, &dir)))
		return NULL;
	TRY(dir_list(dir, &names));
	for (enum db_period_kind kind = 0; kind < DB_PERIOD_KINDS; kind++) {
		db_each_period(period, kind, manifest->epochs.at, db_epochs_end(manifest))
			strpool_add(&live, path_base(db_period_path(&period).text));
	}
	vec_each(name, &names) {
		if (!strpool_find(&live, *name) &&
		    !(spares_drafts && text_ends_with(*name, DRAFT_SUFFIX)))
			TRY(tree_remove(dir, *name));
	}
	return NULL;
}
