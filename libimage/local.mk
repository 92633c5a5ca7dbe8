libimage_a_SOURCES += \
	libimage/debugfile.c libimage/debugfile.h libimage/digest.c libimage/digest.h \
	libimage/facts.c libimage/facts.h libimage/image.c libimage/image.h libimage/naming.c \
	libimage/naming.h libimage/protocol.c libimage/protocol.h libimage/worker.c \
	libimage/worker.h
libworker_a_SOURCES += \
	libimage/worker/bounds.c libimage/worker/bounds.h libimage/worker/disassemble.c \
	libimage/worker/disassemble.h libimage/worker/dwarf/fields.c \
	libimage/worker/dwarf/fields.h libimage/worker/dwarf/files.c \
	libimage/worker/dwarf/files.h libimage/worker/dwarf/lines.c \
	libimage/worker/dwarf/lines.h libimage/worker/dwarf/linetable.c \
	libimage/worker/dwarf/linetable.h libimage/worker/dwarf/ranges.c \
	libimage/worker/dwarf/ranges.h libimage/worker/dwarf/units.c \
	libimage/worker/dwarf/units.h libimage/worker/elf_file.c libimage/worker/elf_file.h \
	libimage/worker/go.c libimage/worker/go.h libimage/worker/inflate.c \
	libimage/worker/inflate.h libimage/worker/linkage.c libimage/worker/linkage.h \
	libimage/worker/lookup.c libimage/worker/lookup.h libimage/worker/objdump.c \
	libimage/worker/objdump.h libimage/worker/placement.c libimage/worker/placement.h \
	libimage/worker/relocate.c libimage/worker/relocate.h libimage/worker/sandbox.c \
	libimage/worker/sandbox.h libimage/worker/stubs.c libimage/worker/stubs.h \
	libimage/worker/symbols.c libimage/worker/symbols.h libimage/worker/variables.c \
	libimage/worker/variables.h
unit_tests_SOURCES += \
	tests/unit/image_test.c
worker_libs += $(LZMA_LIBS) $(ZSTD_LIBS)
noinst_PROGRAMS = plant-samples
plant_samples_SOURCES = tests/tools/plant.c
