libbase_a_SOURCES += \
	libbase/buf.c libbase/buf.h libbase/clock.h libbase/cpus.c libbase/cpus.h libbase/cursor.h \
	libbase/dynamic.c libbase/dynamic.h libbase/error.c libbase/error.h libbase/escape.c \
	libbase/escape.h libbase/file.c libbase/file.h libbase/gzip.c libbase/gzip.h \
	libbase/hash.c libbase/hash.h libbase/intmap.c libbase/intmap.h libbase/memory_source.h \
	libbase/normalise.c libbase/program.c libbase/program.h libbase/scratch.c \
	libbase/scratch.h libbase/sort.h libbase/strpool.c libbase/strpool.h libbase/symtab.c \
	libbase/symtab.h libbase/task.c libbase/task.h libbase/text.c libbase/text.h \
	libbase/util.c libbase/util.h
unit_tests_SOURCES += \
	tests/unit/base_test.c
