libdaemon_a_SOURCES += \
	daemon/unwind/expression.c daemon/unwind/expression.h daemon/unwind/frame.h \
	daemon/unwind/unwinder.c daemon/unwind/unwinder.h
