libdaemon_a_SOURCES += \
	daemon/import/evidence.c daemon/import/evidence.h daemon/import/import.c \
	daemon/import/import.h daemon/import/kernel.c daemon/import/kernel.h \
	daemon/import/origin.c daemon/import/origin.h
