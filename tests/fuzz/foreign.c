/* Fuzz targets for other profilers' files. */
#include "utils/import/foreign.h"

#include "daemon/import/import.h"
#include "events/spe/packet.h"
#include "events/spe/sample.h"
#include "tests/fuzz/fuzz.h"

static void ignore_progress(uint64_t done, uint64_t total)
{
	(void)done;
	(void)total;
}

void fuzz_perfdata(struct cursor input)
{
	scoped(perf_recording_release) struct perf_recording recording = PERF_RECORDING_NONE;
	scoped(db_writer_close) struct db_writer writer = DB_WRITER_NONE;
	scoped(texts_release) struct texts notes = { 0 };
	const struct binaries_options options = { 0 };
	struct import_job job = { &recording, &options, "input", "1", &notes, ignore_progress, 0 };

	if (failed(perf_recording_load(&recording, fuzz_file(input, NULL), ignore_progress,
				       &notes)) ||
	    recording.first_sample > recording.last_sample)
		return;
	error_free(db_writer_open(fuzz_directory(), true, &writer)
			   ?: import_recording(&job, &writer));
}

void fuzz_spe(struct cursor input)
{
	scoped(buf_release) struct buf text = { 0 };
	struct spe_clock clock = { .multiplier = 3, .shift = input.len % 32, .mask = input.len };
	struct spe_record spe;
	struct record sample;

	while (spe_record_next(&input, &spe)) {
		spe_make_sample(&spe, input.len % 2, &sample);
		spe_packets_describe(spe.bytes, spe_time(&clock, spe.ticks), &text);
	}
}

void fuzz_oprofile(struct cursor input)
{
	scoped(foreign_release) struct foreign_session session = { 0 };
	scoped(texts_release) struct texts notes = { 0 };
	scoped(buf_release) struct buf bytes = { 0 };

	foreign_read(fuzz_tree(input), &(struct op_spec){ 0 }, true, &session, &notes);
	vec_each(file, &session.files) {
		fuzz_touch(file->image.text);
		fuzz_touch(file->callee.text);
		sample_file_encode(&file->samples, &bytes);
	}
}
