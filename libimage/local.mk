libimage_a_SOURCES += \
	libimage/debugfile.c libimage/debugfile.h libimage/digest.c libimage/digest.h \
	libimage/facts.c libimage/facts.h libimage/image.c libimage/image.h libimage/naming.c \
	libimage/naming.h libimage/protocol.c libimage/protocol.h libimage/worker.c \
	libimage/worker.h
libworker_a_SOURCES += \
	libimage/elf/bounds.c libimage/elf/bounds.h libimage/elf/describe.c \
	libimage/elf/describe.h libimage/elf/elf_file.c libimage/elf/elf_file.h \
	libimage/elf/frames.c libimage/elf/frames.h libimage/elf/go.c libimage/elf/go.h \
	libimage/elf/inflate.c libimage/elf/inflate.h libimage/elf/linkage.c \
	libimage/elf/linkage.h libimage/elf/placement.c libimage/elf/placement.h \
	libimage/elf/relocate.c libimage/elf/relocate.h libimage/elf/stubs.c libimage/elf/stubs.h \
	libimage/elf/symbols.c libimage/elf/symbols.h libimage/worker/disassemble.c \
	libimage/worker/disassemble.h libimage/worker/dwarf/fields.c \
	libimage/worker/dwarf/fields.h libimage/worker/dwarf/files.c libimage/worker/dwarf/files.h \
	libimage/worker/dwarf/lines.c libimage/worker/dwarf/lines.h \
	libimage/worker/dwarf/linetable.c libimage/worker/dwarf/linetable.h \
	libimage/worker/dwarf/ranges.c libimage/worker/dwarf/ranges.h \
	libimage/worker/dwarf/units.c libimage/worker/dwarf/units.h libimage/worker/lookup.c \
	libimage/worker/lookup.h libimage/worker/objdump.c libimage/worker/objdump.h \
	libimage/worker/sandbox.c libimage/worker/sandbox.h libimage/worker/variables.c \
	libimage/worker/variables.h
unit_tests_SOURCES += \
	tests/unit/image_test.c
worker_libs += $(LZMA_LIBS) $(ZSTD_LIBS)
noinst_PROGRAMS = plant-samples
plant_samples_SOURCES = tests/tools/plant.c
