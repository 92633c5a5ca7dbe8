libdaemon_a_SOURCES += \
	daemon/unwind/expression.c daemon/unwind/expression.h daemon/unwind/frame.h \
	daemon/unwind/sampled.c daemon/unwind/sampled.h daemon/unwind/unwinder.c \
	daemon/unwind/unwinder.h
unit_tests_SOURCES += \
	tests/unit/unwind_test.c
