libdb_a_SOURCES += \
	libdb/admin/archive.c libdb/admin/archive.h libdb/admin/check.c libdb/admin/check.h \
	libdb/admin/extract.c libdb/admin/extract.h libdb/admin/repair.c libdb/admin/upgrade.c \
	libdb/admin/upgrade.h libdb/compact/join.c libdb/compact/join.h libdb/compact/retention.c \
	libdb/compact/retention.h libdb/compact/rollup.c libdb/compact/rollup.h \
	libdb/format/block.c libdb/format/block.h libdb/format/columns.c libdb/format/columns.h \
	libdb/format/labels.c libdb/format/labels.h libdb/format/log.c libdb/format/log.h \
	libdb/format/manifest.c libdb/format/manifest.h libdb/format/position.c \
	libdb/format/position.h libdb/format/reweigh.c libdb/format/reweigh.h libdb/format/rows.c \
	libdb/format/rows.h libdb/format/samples.c libdb/format/samples.h libdb/format/tables.c \
	libdb/format/tables.h libdb/format/truncation.c libdb/format/truncation.h \
	libdb/images/copies.c libdb/images/copies.h libdb/images/copy_lru.c \
	libdb/images/copy_lru.h libdb/images/images.c libdb/images/images.h \
	libdb/merge/epoch_writer.c libdb/merge/epoch_writer.h libdb/merge/merge.c \
	libdb/merge/merge.h libdb/merge/rare_calls.c libdb/merge/rare_calls.h \
	libdb/merge/row_filter.c libdb/merge/row_filter.h libdb/pacer.h libdb/quota.c \
	libdb/quota.h libdb/read/path.c libdb/read/path.h libdb/read/segment.c \
	libdb/read/segment.h libdb/read/snapshot.c libdb/read/snapshot.h libdb/read/totals.c \
	libdb/read/totals.h libdb/summary/draft.c libdb/summary/draft.h \
	libdb/summary/draft_encode.c libdb/summary/draft_slices.c libdb/summary/files.c \
	libdb/summary/files.h libdb/summary/kinds.c libdb/summary/kinds.h libdb/summary/period.c \
	libdb/summary/period.h libdb/summary/plan.c libdb/summary/plan.h libdb/summary/source.c \
	libdb/summary/source.h libdb/summary/verify.c libdb/summary/verify.h libdb/usage/events.h \
	libdb/write/clock_steps.c libdb/write/clock_steps.h libdb/write/measure.c \
	libdb/write/measure.h libdb/write/sealing.c libdb/write/sealing.h libdb/write/store.c \
	libdb/write/store.h libdb/write/timeline.c libdb/write/timeline.h libdb/write/writer.c \
	libdb/write/writer.h
unit_tests_SOURCES += \
	tests/unit/db/db_rig.c tests/unit/db/db_rig.h tests/unit/db/db_test.c \
	tests/unit/db/faults.c tests/unit/db/faults.h tests/unit/db/retention_test.c \
	tests/unit/db/reweigh_test.c tests/unit/db/summary_test.c
