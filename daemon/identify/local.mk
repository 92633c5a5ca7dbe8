libdaemon_a_SOURCES += \
	daemon/identify/catalog.c daemon/identify/catalog.h daemon/identify/lane.c \
	daemon/identify/lane.h daemon/identify/learn.c daemon/identify/learn.h \
	daemon/identify/locate.c daemon/identify/locate.h daemon/identify/translate.c \
	daemon/identify/translate.h
