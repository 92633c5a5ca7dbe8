everprof_SOURCES += \
	utils/annotate.c utils/archive.c utils/c2c.c utils/changes.c utils/check.c utils/child.c \
	utils/child.h utils/commands.h utils/control.c utils/counting.c utils/counting.h \
	utils/destination.c utils/destination.h utils/diff.c utils/events.c utils/everprof.c \
	utils/export.c utils/history.c utils/import/binaries.c utils/import/binaries.h \
	utils/import/command.c utils/import/convert.c utils/import/convert.h \
	utils/import/earlier.c utils/import/earlier.h utils/import/foreign.c \
	utils/import/foreign.h utils/import/oprofile.c utils/import/oprofile.h utils/import/perf.c \
	utils/import/perf.h utils/import/sample_file.c utils/import/sample_file.h utils/link.c \
	utils/link.h utils/prometheus.c utils/prometheus.h utils/push.c utils/reading.c \
	utils/reading.h utils/record.c utils/recording.c utils/recording.h utils/relay/command.c \
	utils/relay/http_server.c utils/relay/http_server.h utils/report.c utils/samples.c \
	utils/setters.c utils/setters.h utils/start.c utils/stat.c utils/status.c utils/subject.c \
	utils/subject.h utils/top/browser.c utils/top/browser.h utils/top/command.c \
	utils/top/screen.c utils/top/screen.h utils/view.c
