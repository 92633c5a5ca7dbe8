libdaemon_a_SOURCES += \
	daemon/track/absences.c daemon/track/absences.h daemon/track/aggregator.c \
	daemon/track/aggregator.h daemon/track/idle.c daemon/track/idle.h \
	daemon/track/kernel_map.c daemon/track/kernel_map.h daemon/track/locator.c \
	daemon/track/locator.h daemon/track/mapped.c daemon/track/mapped.h daemon/track/own_path.c \
	daemon/track/own_path.h daemon/track/processes.c daemon/track/processes.h \
	daemon/track/snapshot.c daemon/track/snapshot.h daemon/track/space.c daemon/track/space.h \
	daemon/track/ticks.c daemon/track/ticks.h daemon/track/trace.c daemon/track/trace.h \
	daemon/track/tracker.c daemon/track/tracker.h daemon/track/waiting.c \
	daemon/track/waiting.h
unit_tests_SOURCES += \
	tests/unit/tracker_test.c
noinst_PROGRAMS += strip-chain
strip_chain_SOURCES = tests/tools/chain.c
