AM_CPPFLAGS = -I$(srcdir) -include config.h \
	-DEXEC_PREFIX='"$(exec_prefix)"' -DBINDIR='"$(bindir)"' -DSBINDIR='"$(sbindir)"' \
	-DLIBEXECDIR='"$(libexecdir)"'
AM_CFLAGS = -std=gnu11 -pthread -fstack-protector-strong \
	-Wall -Wextra -Wconversion -Wshadow -Wformat=2 -Wundef -Wvla -Wwrite-strings \
	-Wstrict-prototypes -Wmissing-prototypes $(CHECK_CFLAGS)
# musl takes the size of a thread's stack from there, and would else give it only 128 KB.
AM_LDFLAGS = -Wl,--as-needed -Wl,-z,relro -Wl,-z,now -Wl,-z,stack-size=8388608

# Each library may use only those that follow it.
noinst_LIBRARIES = libpp.a libdaemon.a libworker.a libimage.a libdb.a libevents.a libcli.a libbase.a
LDADD = $(noinst_LIBRARIES) $(POPT_LIBS) $(NETTLE_LIBS) $(ZLIB_LIBS) $(ZSTD_LIBS) -lm
lean_worker_libs = $(IBERTY_LIBS) $(ELF_LIBS) $(SECCOMP_LIBS) $(LZMA_LIBS) $(ZSTD_LIBS)
worker_libs = $(OPCODES_LIBS) $(BFD_LIBS) $(lean_worker_libs)

bin_PROGRAMS = everprof
sbin_PROGRAMS = everprofd
libexec_PROGRAMS = everprof-worker everprof-worker-lean

everprof_LDADD = $(LDADD) $(NCURSES_LIBS)
everprofd_SOURCES = daemon/service/main.c
everprof_worker_SOURCES = libimage/worker/fstat.c libimage/worker/main.c
everprof_worker_LDADD = $(LDADD) $(worker_libs)
everprof_worker_lean_SOURCES = $(everprof_worker_SOURCES) libimage/worker/lean.c
everprof_worker_lean_LDADD = $(LDADD) $(lean_worker_libs)

EXTRA_PROGRAMS = multiply repeat simulate
multiply_SOURCES = daemon/service/main.c tests/bench/multiply.c
multiply_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=merge_drain,--wrap=sampler_open,--wrap=sampler_memory
repeat_SOURCES = tests/bench/repeat.c
simulate_SOURCES = tests/bench/simulate.c
simulate_CFLAGS = $(AM_CFLAGS) -Wno-missing-field-initializers
BUILT_SOURCES =
CLEANFILES = $(EXTRA_PROGRAMS) $(BUILT_SOURCES)
as_c_bytes = od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g'

# BENCH names the benchmarks to run; see doc/performance.md.
.PHONY: bench
bench: all multiply repeat simulate
	PATH="/usr/bin:$$PATH" python3 -B $(srcdir)/tests/bench/bench.py . $(BENCH)

if HAVE_CMOCKA
check_PROGRAMS = unit-tests
TESTS = unit-tests
endif
unit_tests_SOURCES = tests/unit/main.c tests/unit/test.h
unit_tests_CFLAGS = $(AM_CFLAGS) -Wno-missing-field-initializers
# See tests/unit/db/faults.h.
unit_tests_LDFLAGS = $(AM_LDFLAGS) -Wl,--wrap=openat,--wrap=write,--wrap=fsync,--wrap=ftruncate \
	-Wl,--wrap=mkdirat,--wrap=unlinkat,--wrap=renameat
unit_tests_LDADD = $(LDADD) $(worker_libs) -ldw -lcmocka

tidy_sources = $(everprof_SOURCES) $(everprofd_SOURCES) $(everprof_worker_lean_SOURCES) \
	$(libbase_a_SOURCES) $(libcli_a_SOURCES) $(libevents_a_SOURCES) $(libdb_a_SOURCES) \
	$(libimage_a_SOURCES) $(libworker_a_SOURCES) $(libdaemon_a_SOURCES) $(libpp_a_SOURCES) \
	$(unit_tests_SOURCES) $(repeat_SOURCES) $(simulate_SOURCES) $(everprofd_simulated_SOURCES) \
	$(plant_samples_SOURCES) $(plant_stacks_SOURCES) \
	$(strip_chain_SOURCES) $(fuzz_replay_SOURCES) tests/bench/multiply.c tests/bench/victim.c \
	utils/demo/demo.c
tidy_programs = night optimised shop timer waits

# Any output fails. Without carets, clang does not count the warnings that it has suppressed.
.PHONY: tidy
tidy:
	cd $(srcdir) && ls $(tidy_sources) tests/programs/*.c* \
		$(tidy_programs:%=tests/programs/%/*.c) | grep -v '\.h$$' | sort -u | \
		xargs -P "$$(nproc)" -I{} clang-tidy --quiet {} -- -I$(abs_builddir) -I. \
		$(AM_CPPFLAGS) -fno-caret-diagnostics 2>&1 | awk '{ print; bad = 1 } END { exit bad }'
	clang-tidy --quiet $(srcdir)/events/bpf/*.bpf.c -- $(bpf_flags) -DWITH_WALKER

EXTRA_DIST = .ci .clang-format .clang-tidy .dockerignore \
	tests/areas tests/bench tests/conftest.py tests/fixtures \
	tests/full tests/live tests/packages tests/programs tests/pytest.ini tests/replay tests/run \
	tests/support tests/tools tests/unit/test_unit.py packaging utils/demo utils/packages.sh \
	utils/quickstart

# Each directory lists its own sources and unit tests.
everprof_SOURCES =
libbase_a_SOURCES =
libcli_a_SOURCES =
libevents_a_SOURCES =
libdb_a_SOURCES =
libimage_a_SOURCES =
libworker_a_SOURCES =
libdaemon_a_SOURCES =
libpp_a_SOURCES =
dist_doc_DATA = NEWS README
dist_man_MANS =
include libbase/local.mk
include libcli/local.mk
include events/local.mk
include libdb/local.mk
include libimage/local.mk
include daemon/local.mk
include pp/local.mk
include utils/local.mk
include tests/fuzz/local.mk
include tests/simulator/local.mk
include doc/local.mk
include service/local.mk
