libbase_a_SOURCES += \
	libbase/buf.c libbase/buf.h libbase/clock.h libbase/cursor.h libbase/error.c \
	libbase/error.h libbase/gzip.c libbase/gzip.h libbase/hash.c libbase/hash.h \
	libbase/intmap.c libbase/intmap.h libbase/language.h libbase/memory_source.h \
	libbase/os/cpus.c libbase/os/cpus.h libbase/os/dynamic.c libbase/os/dynamic.h \
	libbase/os/file.c libbase/os/file.h libbase/os/program.c libbase/os/program.h \
	libbase/os/scratch.c libbase/os/scratch.h libbase/os/sysctl.c libbase/os/sysctl.h \
	libbase/os/task.c libbase/os/task.h libbase/sort.h libbase/strpool.c libbase/strpool.h \
	libbase/symtab.c libbase/symtab.h libbase/text/container_id.h libbase/text/escape.c \
	libbase/text/escape.h libbase/text/normalise.c libbase/text/text.c libbase/text/text.h \
	libbase/util.c libbase/util.h libbase/wait_kind.h
unit_tests_SOURCES += \
	tests/unit/base_test.c
