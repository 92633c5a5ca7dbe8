/* Fuzz targets for Everprof's databases and archives. */
#include "libbase/clock.h"
#include "libdb/admin/archive.h"
#include "libdb/admin/check.h"
#include "libdb/admin/upgrade.h"
#include "libdb/compact/rollup.h"
#include "libdb/write/writer.h"
#include "pp/history/history.h"
#include "pp/query/advice.h"
#include "pp/query/run.h"
#include "pp/report/report.h"
#include "pp/report/samples.h"
#include "tests/fuzz/fuzz.h"

static void report(const char *database, const char *keys, enum call_view view, bool of_timeline)
{
	struct report_settings settings = { .view = view };
	struct query query = { .selection = { .database = database,
					      .directory = database,
					      .range = DB_EVERYTHING },
			       .step = MINUTE,
			       .is_lenient = true };
	scoped(texts_release) struct texts notes = { 0 };
	scoped(symbolizer_release) struct symbolizer symbolizer = { .notes = &notes };
	scoped(profile_release) struct profile profile = { 0 };
	scoped(page_release) struct page page = { 0 };
	struct timeline_scan *timeline = NULL;

	error_free(keys_parse(keys, &settings.keys));
	query.needs = report_needs(&settings);
	struct error *err = of_timeline
				    ? timeline_query_run(&query, &symbolizer, &profile, &timeline)
				    : query_run(&query, &symbolizer, &profile);

	if (!failed(err ?: report_write(&profile, &settings, &page))) {
		advise_on_names(&profile, &notes);
		advise_on_samples(&profile, &notes);
	}
	timeline_scan_free(timeline);
}

static struct error *rewrite(const char *database)
{
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	struct db_rollup job = { .level = DB_LEVEL_HOURS };

	TRY(db_writer_open(database, false, &writer));
	TRY(db_seal(&writer, false));
	error_free(db_upgrade(&writer.store, &(struct db_upgrade){ 0 }));
	vec_each(epoch, &writer.store.manifest.epochs) {
		vec_add(&job.inputs, *epoch);
		vec_add(&job.day, *epoch);
	}
	return job.inputs.len ? db_rollup_do(&writer.store, &job) : NULL;
}

void fuzz_database(struct cursor input)
{
	const char *database = fuzz_tree(input);
	scoped(db_findings_release) struct db_findings findings = { 0 };
	scoped(stretches_release) struct stretches held = { 0 };
	scoped(page_release) struct page page = { 0 };

	error_free(db_check(database, &findings));
	if (!failed(stretches_load(database, DB_EVERYTHING, &held)))
		history_text(&held, database, &page);
	report(database, "time,app", VIEW_FLAT, false);
	report(database, "app,symbol", VIEW_FLAT, false);
	report(database, "image,symbol", VIEW_CALLEES, false);
	report(database, "unit,pid,image,symbol", VIEW_CALLERS, false);
	report(database, "address", VIEW_FLAT, true);
	error_free(input.len % 2 ? rewrite(database) : db_repair(database, &findings));
}

void fuzz_archive(struct cursor input)
{
	const char *path = fuzz_file(input, NULL);

	if (!failed(db_archive_unpack(&path)))
		report(path, "image,symbol", VIEW_FLAT, false);
}
