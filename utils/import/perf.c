#include "utils/import/perf.h"

#include "daemon/import/import.h"
#include "libbase/text/text.h"
#include "libcli/progress.h"
#include "libcli/say.h"
#include "libdb/admin/upgrade.h"
#include "libimage/running/kernel.h"
#include "utils/import/earlier.h"

/* Fewer samples are read in the time that a report needs anyway. */
#define WORTH_SUMMARIES 2000000

static void show_reading(uint64_t done, uint64_t total)
{
	progress_show("reading", done, total);
}

static void show_counting(uint64_t done, uint64_t total)
{
	progress_show("counting", done, total);
}

/* Drops the run, because a partial import could be mistaken for a complete one. */
static struct error *give_up(struct db_writer *writer, struct error *err)
{
	error_free(db_writer_drop_run(writer, writer->run));
	return err->errnum == DB_OVER_CAP ? error_remedy(err, "give --db another directory") : err;
}

/* Makes the complete earlier import the run that reports show by default. Drops its other runs,
 * which an interrupted re-import may have left. */
static struct error *bring_forward(struct db_writer *writer, const struct numbers *runs,
				   uint32_t whole)
{
	vec_each(run, runs)
		TRY(*run == whole ? NULL : db_writer_drop_run(writer, *run));
	TRY(db_seal(writer, false));
	writer->store.manifest.log_run = whole;
	return db_seal(writer, false);
}

static struct error *store(struct import_job *job, const char *path, const char *database)
{
	scoped(vec_free) struct numbers earlier = { 0 };
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	const struct binaries_options *options = job->options;

	TRY(options->kallsyms ? kernel_check_list(options->kallsyms) : NULL);
	TRY(worker_check());
	TRY(db_writer_open(database, true, &writer));
	uint32_t whole = imports_find(database, job->identity, &earlier);

	if (whole && !options->sysroot && !options->vmlinux && !options->kallsyms &&
	    !options->cache) {
		TRY(bring_forward(&writer, &earlier, whole));
		say("%s is run %u of %s already", path, whole, database);
		return NULL;
	}
	db_writer_limit(&writer, (struct db_limits){ 0 }, (struct db_limits){ 0 });
	struct error *err = import_recording(job, &writer) ?: db_seal(&writer, false);

	progress_end();
	if (err)
		return give_up(&writer,
			       error_prefix(err, "cannot import %s into %s", path, database));
	vec_each(run, &earlier)
		TRY(db_writer_drop_run(&writer, *run));
	if (job->samples >= WORTH_SUMMARIES)
		note_failure(job->notes, db_summarise_run(&writer.store, writer.run),
			     "the run has no summaries, so its reports take longer");
	say("%s: %s sample%s, stored as run %u of %s%s", path, show_count(job->samples).text,
	    plural(job->samples), writer.run, database,
	    earlier.len ? ", in place of its earlier import" : "");
	return NULL;
}

struct error *import_perf(const char *path, const char *database,
			  const struct binaries_options *options, struct texts *notes)
{
	scoped(perf_recording_release) struct perf_recording recording = PERF_RECORDING_NONE;
	const char *name = streq(path, "-") ? "standard input" : path;
	struct error *err = perf_recording_load(&recording, path, show_reading, notes);

	progress_end();
	TRY(error_wrap(err, "%s", name));
	if (recording.first_sample > recording.last_sample)
		return error_remedy(error_failed("%s holds no samples", name),
				    "record for longer, or at a higher rate");
	scoped(free_pointer) char *identity =
		eformat("%08x-%" PRIx64 "-%" PRIx64, recording.container.crc,
			recording.container.size, recording.last_record);
	scoped(free_pointer) char *label =
		eformat("%s%s%s", path_base(name), recording.facts.command ? ", from " : "",
			recording.facts.command ? recording.facts.command : "");
	struct import_job job = { &recording, options, label, identity, notes, show_counting, 0 };

	return store(&job, name, database);
}
