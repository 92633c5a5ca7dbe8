fuzz_rig = tests/fuzz/containers.c tests/fuzz/otlp.c \
	tests/fuzz/fleet.c tests/fuzz/foreign.c tests/fuzz/fuzz.h tests/fuzz/images.c \
	tests/fuzz/languages.c tests/fuzz/rig.c tests/fuzz/rings.c tests/fuzz/stored.c tests/fuzz/typed.c \
	utils/import/foreign.c utils/import/sample_file.c
fuzz_wraps = -Wl,--wrap=block_get,--wrap=scratch_directory,--wrap=worker_call,--wrap=fsync \
	-Wl,--wrap=http_post

EXTRA_PROGRAMS += fuzz fuzz-replay
EXTRA_DIST += tests/fuzz/corpus tests/fuzz/run tests/fuzz/test_corpus.py
fuzz_SOURCES = $(fuzz_rig)
fuzz_LDFLAGS = $(AM_LDFLAGS) $(fuzz_wraps) -fsanitize=fuzzer
fuzz_LDADD = $(LDADD) $(worker_libs)
fuzz_replay_SOURCES = $(fuzz_rig) tests/fuzz/replay.c
fuzz_replay_LDFLAGS = $(AM_LDFLAGS) $(fuzz_wraps)
fuzz_replay_LDADD = $(fuzz_LDADD)
