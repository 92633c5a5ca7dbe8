libcli_a_SOURCES += \
	libcli/options.c libcli/options.h libcli/output.c libcli/output.h libcli/progress.c \
	libcli/progress.h libcli/say.c libcli/say.h
