libimage_a_SOURCES += \
	libimage/running/bpf.c libimage/running/bpf.h libimage/running/kernel.c \
	libimage/running/kernel.h libimage/running/modules.c libimage/running/modules.h \
	libimage/running/vdso.c libimage/running/vdso.h
