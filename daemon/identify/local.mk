libdaemon_a_SOURCES += \
	daemon/identify/catalog.c daemon/identify/catalog.h daemon/identify/disk/found.c \
	daemon/identify/disk/found.h daemon/identify/disk/locate.c daemon/identify/disk/locate.h \
	daemon/identify/disk/medium.c daemon/identify/disk/medium.h daemon/identify/disk/memo.c \
	daemon/identify/disk/memo.h daemon/identify/jit/files.c daemon/identify/jit/files.h \
	daemon/identify/jit/index.c daemon/identify/jit/index.h daemon/identify/jit/naming.c \
	daemon/identify/jit/naming.h daemon/identify/jit/recall.c daemon/identify/jit/recall.h \
	daemon/identify/jit/volume.c daemon/identify/jit/volume.h daemon/identify/keeping.c \
	daemon/identify/keeping.h daemon/identify/lane.c daemon/identify/lane.h \
	daemon/identify/learn.c daemon/identify/learn.h daemon/identify/translate.c \
	daemon/identify/translate.h
unit_tests_SOURCES += \
	tests/unit/jit_test.c
