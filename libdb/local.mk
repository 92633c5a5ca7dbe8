libdb_a_SOURCES += \
	libdb/archive.c libdb/archive.h libdb/block.c libdb/block.h libdb/check.c libdb/check.h \
	libdb/columns.c libdb/columns.h libdb/combine.c libdb/combine.h libdb/copies.c \
	libdb/copies.h libdb/cuts.c libdb/cuts.h libdb/directory.c libdb/directory.h libdb/epoch.c \
	libdb/epoch.h libdb/extract.c libdb/extract.h libdb/images.c libdb/images.h libdb/labels.c \
	libdb/labels.h libdb/leaps.c libdb/leaps.h libdb/ledger.c libdb/ledger.h libdb/log.c \
	libdb/log.h libdb/manifest.c libdb/manifest.h libdb/part.c libdb/part.h libdb/repair.c \
	libdb/retention.c libdb/retention.h libdb/reweigh.c libdb/reweigh.h libdb/rollup.c \
	libdb/rollup.h libdb/rows.c libdb/rows.h libdb/sieve.c libdb/sieve.h libdb/space.c \
	libdb/space.h libdb/store.c libdb/store.h libdb/tables.c libdb/tables.h libdb/ticks.c \
	libdb/ticks.h libdb/timeline.c libdb/timeline.h libdb/totals.c libdb/totals.h libdb/view.c \
	libdb/view.h libdb/writer.c libdb/writer.h
unit_tests_SOURCES += \
	tests/unit/db_rig.c tests/unit/db_rig.h tests/unit/db_test.c tests/unit/faults.c \
	tests/unit/faults.h tests/unit/retention_test.c tests/unit/reweigh_test.c
