everprof_SOURCES += \
	utils/annotate.c utils/archive.c utils/check.c utils/child.c utils/child.h \
	utils/commands.h utils/control.c utils/destination.c utils/destination.h \
	utils/everprof.c utils/export.c utils/history.c utils/link.c utils/link.h \
	utils/reading.c utils/reading.h utils/record.c utils/report.c utils/start.c \
	utils/status.c
