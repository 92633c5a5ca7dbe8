libimage_a_SOURCES += \
	libimage/debugfile.c libimage/debugfile.h libimage/digest.c libimage/digest.h \
	libimage/facts.c libimage/facts.h libimage/image.c libimage/image.h libimage/naming.c \
	libimage/naming.h libimage/protocol.c libimage/protocol.h libimage/worker.c \
	libimage/worker.h
libworker_a_SOURCES += \
	libimage/worker/disassemble.c libimage/worker/disassemble.h libimage/worker/elf_file.c \
	libimage/worker/elf_file.h libimage/worker/lines.c libimage/worker/lines.h \
	libimage/worker/linetable.c libimage/worker/linetable.h libimage/worker/linkage.c \
	libimage/worker/linkage.h libimage/worker/sandbox.c libimage/worker/sandbox.h \
	libimage/worker/stubs.c libimage/worker/stubs.h libimage/worker/symbols.c \
	libimage/worker/symbols.h
unit_tests_SOURCES += \
	tests/unit/image_test.c
