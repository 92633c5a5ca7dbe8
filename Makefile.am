AM_CPPFLAGS = -I$(srcdir) -include config.h \
	-DEXEC_PREFIX='"$(exec_prefix)"' -DBINDIR='"$(bindir)"' -DSBINDIR='"$(sbindir)"' \
	-DLIBEXECDIR='"$(libexecdir)"'
AM_CFLAGS = -std=gnu11 -pthread -fstack-protector-strong \
	-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes $(CHECK_CFLAGS)
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro -Wl,-z,now

# Each library may use only those that follow it.
noinst_LIBRARIES = libpp.a libdaemon.a libworker.a libimage.a libdb.a libevents.a libcli.a libbase.a
LDADD = $(noinst_LIBRARIES) $(POPT_LIBS) $(NETTLE_LIBS) $(ZLIB_LIBS) -lm
worker_libs = $(OPCODES_LIBS) $(BFD_LIBS) $(IBERTY_LIBS) $(DW_LIBS) $(ELF_LIBS) $(SECCOMP_LIBS)

bin_PROGRAMS = everprof
sbin_PROGRAMS = everprofd
libexec_PROGRAMS = everprof-worker

everprof_SOURCES = \
	utils/annotate.c utils/check.c utils/child.c utils/child.h utils/commands.h \
	utils/control.c utils/everprof.c utils/export.c utils/history.c utils/link.c \
	utils/link.h utils/reading.c utils/reading.h utils/record.c utils/report.c \
	utils/start.c utils/status.c
everprofd_SOURCES = daemon/main.c
everprof_worker_SOURCES = libimage/worker/main.c
everprof_worker_LDADD = $(LDADD) $(worker_libs)

libbase_a_SOURCES = \
	libbase/buf.c libbase/buf.h libbase/clock.h libbase/cpus.c libbase/cpus.h \
	libbase/cursor.h libbase/error.c libbase/error.h libbase/escape.c libbase/escape.h \
	libbase/file.c libbase/file.h libbase/hash.c libbase/hash.h libbase/intmap.c \
	libbase/intmap.h libbase/program.c libbase/program.h libbase/sort.h libbase/strpool.c \
	libbase/strpool.h libbase/symtab.c libbase/symtab.h libbase/text.c libbase/text.h \
	libbase/util.c libbase/util.h
libcli_a_SOURCES = \
	libcli/options.c libcli/options.h libcli/output.c libcli/output.h libcli/say.c \
	libcli/say.h
libevents_a_SOURCES = \
	events/doorbell.c events/doorbell.h events/event.c events/event.h events/merge.c \
	events/merge.h events/open.c events/open.h events/record.c events/record.h \
	events/ring.c events/ring.h events/sampler.c events/sampler.h
libdb_a_SOURCES = \
	libdb/block.c libdb/block.h libdb/check.c libdb/check.h libdb/columns.c \
	libdb/columns.h libdb/combine.c libdb/combine.h libdb/epoch.c libdb/epoch.h \
	libdb/images.c libdb/images.h libdb/log.c libdb/log.h libdb/manifest.c \
	libdb/manifest.h libdb/part.c libdb/part.h libdb/repair.c libdb/retention.c \
	libdb/retention.h libdb/rollup.c libdb/rollup.h libdb/rows.c libdb/rows.h \
	libdb/space.c libdb/space.h libdb/store.c libdb/store.h libdb/tables.c libdb/tables.h \
	libdb/totals.c libdb/totals.h libdb/view.c libdb/view.h libdb/writer.c libdb/writer.h
libimage_a_SOURCES = \
	libimage/debugfile.c libimage/debugfile.h libimage/digest.c libimage/digest.h \
	libimage/facts.c libimage/facts.h libimage/image.c libimage/image.h libimage/kernel.c \
	libimage/kernel.h libimage/naming.c libimage/naming.h libimage/protocol.c \
	libimage/protocol.h libimage/worker.c libimage/worker.h
libworker_a_SOURCES = \
	libimage/worker/disassemble.c libimage/worker/disassemble.h \
	libimage/worker/elf_file.c libimage/worker/elf_file.h libimage/worker/lines.c \
	libimage/worker/lines.h libimage/worker/linetable.c libimage/worker/linetable.h \
	libimage/worker/linkage.c libimage/worker/linkage.h libimage/worker/sandbox.c \
	libimage/worker/sandbox.h libimage/worker/stubs.c libimage/worker/stubs.h \
	libimage/worker/symbols.c libimage/worker/symbols.h
libdaemon_a_SOURCES = \
	daemon/accounting.c daemon/accounting.h daemon/cgroups.c daemon/cgroups.h \
	daemon/collector.c daemon/collector.h daemon/control.c daemon/control.h \
	daemon/health.c daemon/health.h daemon/keeper.c daemon/keeper.h daemon/pace.c \
	daemon/pace.h daemon/privileges.c daemon/privileges.h daemon/scope.c daemon/scope.h \
	daemon/settings.c daemon/settings.h daemon/steward.c daemon/steward.h \
	daemon/identify/catalog.c daemon/identify/catalog.h daemon/identify/lane.c \
	daemon/identify/lane.h daemon/identify/learn.c daemon/identify/learn.h \
	daemon/identify/locate.c daemon/identify/locate.h daemon/identify/translate.c \
	daemon/identify/translate.h daemon/track/aggregator.c daemon/track/aggregator.h \
	daemon/track/mapped.c daemon/track/mapped.h daemon/track/processes.c \
	daemon/track/processes.h daemon/track/snapshot.c daemon/track/snapshot.h \
	daemon/track/space.c daemon/track/space.h daemon/track/tracker.c \
	daemon/track/tracker.h
libpp_a_SOURCES = \
	pp/advice.c pp/advice.h pp/folded.c pp/folded.h pp/header.c pp/header.h pp/history.c \
	pp/history.h pp/report.c pp/report.h pp/report_data.c pp/report_text.c \
	pp/annotate/annotate.c pp/annotate/annotate.h pp/annotate/assembly_view.c \
	pp/annotate/json_view.c pp/annotate/labels.c pp/annotate/listing.c \
	pp/annotate/listing.h pp/annotate/source_view.c pp/annotate/sources.c \
	pp/annotate/sources.h pp/annotate/tree.c pp/annotate/views.h pp/format/json.c \
	pp/format/json.h pp/format/style.c pp/format/style.h pp/format/table.c \
	pp/format/table.h pp/query/binary.c pp/query/binary.h pp/query/group.c \
	pp/query/group.h pp/query/keys.c pp/query/keys.h pp/query/names.c pp/query/names.h \
	pp/query/profile.c pp/query/profile.h pp/query/scan.c pp/query/scan.h \
	pp/query/selection.c pp/query/selection.h pp/query/timeline.c pp/query/timeline.h \
	pp/query/when.c pp/query/when.h pp/query/when_parse.c pp/query/when_parse.h

# BENCH names the benchmarks to run; see doc/performance.md.
.PHONY: bench
bench: all
	python3 -B $(srcdir)/tests/bench/bench.py . $(BENCH)

if HAVE_CMOCKA
check_PROGRAMS = unit-tests
TESTS = unit-tests
endif
unit_tests_SOURCES = \
	tests/unit/base_test.c tests/unit/db_rig.c tests/unit/db_rig.h tests/unit/db_test.c \
	tests/unit/faults.c tests/unit/faults.h tests/unit/image_test.c tests/unit/main.c \
	tests/unit/merge_test.c tests/unit/retention_test.c tests/unit/selection_test.c \
	tests/unit/test.h tests/unit/tracker_test.c tests/unit/when_test.c
unit_tests_CFLAGS = $(AM_CFLAGS) -Wno-missing-field-initializers
# See tests/unit/faults.h.
unit_tests_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=openat,--wrap=write,--wrap=fsync,--wrap=ftruncate \
	-Wl,--wrap=mkdirat,--wrap=unlinkat,--wrap=renameat
unit_tests_LDADD = $(LDADD) $(worker_libs) -lcmocka

tidy_sources = $(everprof_SOURCES) $(everprofd_SOURCES) $(everprof_worker_SOURCES) \
	$(libbase_a_SOURCES) $(libcli_a_SOURCES) $(libevents_a_SOURCES) $(libdb_a_SOURCES) \
	$(libimage_a_SOURCES) $(libworker_a_SOURCES) $(libdaemon_a_SOURCES) $(libpp_a_SOURCES) \
	$(unit_tests_SOURCES) utils/demo/demo.c

.PHONY: tidy
tidy:
	cd $(srcdir) && ls $(tidy_sources) tests/system/programs/*.c* | grep -v '\.h$$' | \
		xargs -P "$$(nproc)" -I{} clang-tidy --quiet {} -- -I$(abs_builddir) -I. \
		$(AM_CPPFLAGS) 2>&1 | awk '!/warnings? generated/ { print; bad = 1 } END { exit bad }'

dist_man_MANS = \
	doc/man/everprof-annotate.1 doc/man/everprof-check.1 doc/man/everprof-export.1 \
	doc/man/everprof-flush.1 doc/man/everprof-history.1 doc/man/everprof-mark.1 \
	doc/man/everprof-record.1 doc/man/everprof-report.1 doc/man/everprof-reset.1 \
	doc/man/everprof-start.1 doc/man/everprof-status.1 doc/man/everprof-stop.1 \
	doc/man/everprof.1 doc/man/everprofd.8
dist_doc_DATA = README doc/architecture.md doc/collecting.md doc/format.md doc/performance.md \
	doc/reports.md doc/testing.md
EXTRA_DIST = .ci/run .clang-format .clang-tidy tests/bench tests/run tests/system utils/demo \
	utils/packages.sh utils/quickstart
