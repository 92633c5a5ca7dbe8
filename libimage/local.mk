libimage_a_SOURCES += \
	libimage/debugfile.c libimage/debugfile.h libimage/digest.c libimage/digest.h \
	libimage/facts.c libimage/facts.h libimage/image.c libimage/image.h libimage/interpreter.c \
	libimage/interpreter.h libimage/jit/jit.c libimage/jit/jit.h libimage/jit/object.c \
	libimage/jit/object.h libimage/naming.c libimage/naming.h libimage/protocol.c \
	libimage/protocol.h libimage/running/bpf.c libimage/running/bpf.h \
	libimage/running/kernel.c libimage/running/kernel.h libimage/running/modules.c \
	libimage/running/modules.h libimage/running/vdso.c libimage/running/vdso.h \
	libimage/supplements.c libimage/supplements.h libimage/unwind/machine.c \
	libimage/unwind/machine.h libimage/unwind/number.h libimage/unwind/table.c \
	libimage/unwind/table.h libimage/worker.c libimage/worker.h
libworker_a_SOURCES += \
	libimage/elf/describe.c libimage/elf/describe.h libimage/elf/elf_file.c \
	libimage/elf/elf_file.h libimage/elf/frames.c libimage/elf/frames.h libimage/elf/go.c \
	libimage/elf/go.h libimage/elf/inflate.c libimage/elf/inflate.h libimage/elf/linkage.c \
	libimage/elf/linkage.h libimage/elf/placement.c libimage/elf/placement.h \
	libimage/elf/relocate.c libimage/elf/relocate.h libimage/elf/sections.c \
	libimage/elf/sections.h libimage/elf/stubs.c libimage/elf/stubs.h libimage/elf/symbols.c \
	libimage/elf/symbols.h libimage/jit/serve.c libimage/jit/serve.h \
	libimage/unwind/arm64_flow.c libimage/unwind/arm64_flow.h libimage/unwind/builder.c \
	libimage/unwind/builder.h libimage/unwind/cfi.c libimage/unwind/cfi.h \
	libimage/unwind/compile.c libimage/unwind/compile.h libimage/unwind/golang.c \
	libimage/unwind/golang.h libimage/unwind/idioms.c libimage/unwind/idioms.h \
	libimage/unwind/x86_decode.c libimage/unwind/x86_decode.h libimage/unwind/x86_flow.c \
	libimage/unwind/x86_flow.h libimage/worker/bolt_names.c libimage/worker/bolt_names.h \
	libimage/worker/bounds.c libimage/worker/bounds.h \
	libimage/worker/disassemble.c libimage/worker/disassemble.h libimage/worker/dwarf/fields.c \
	libimage/worker/dwarf/fields.h libimage/worker/dwarf/files.c libimage/worker/dwarf/files.h \
	libimage/worker/dwarf/lines.c libimage/worker/dwarf/lines.h \
	libimage/worker/dwarf/linetable.c libimage/worker/dwarf/linetable.h \
	libimage/worker/dwarf/ranges.c libimage/worker/dwarf/ranges.h \
	libimage/worker/dwarf/units.c libimage/worker/dwarf/units.h \
	libimage/worker/find_interpreter.c libimage/worker/find_interpreter.h \
	libimage/worker/lookup.c libimage/worker/lookup.h libimage/worker/objdump.c \
	libimage/worker/objdump.h libimage/worker/sandbox.c libimage/worker/sandbox.h \
	libimage/worker/variables.c libimage/worker/variables.h
unit_tests_SOURCES += \
	tests/unit/cfi_test.c tests/unit/image_test.c

noinst_PROGRAMS = plant-samples plant-stacks
plant_samples_SOURCES = tests/tools/plant.c
plant_stacks_SOURCES = tests/tools/stacks.c
