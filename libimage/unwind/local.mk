libimage_a_SOURCES += \
	libimage/unwind/machine.c libimage/unwind/machine.h libimage/unwind/number.h \
	libimage/unwind/table.c libimage/unwind/table.h
libworker_a_SOURCES += \
	libimage/unwind/arm64_vdso.c libimage/unwind/arm64_vdso.h libimage/unwind/builder.c \
	libimage/unwind/builder.h libimage/unwind/cfi.c libimage/unwind/cfi.h \
	libimage/unwind/compile.c libimage/unwind/compile.h libimage/unwind/golang.c \
	libimage/unwind/golang.h libimage/unwind/idioms.c libimage/unwind/idioms.h
unit_tests_SOURCES += \
	tests/unit/cfi_test.c
