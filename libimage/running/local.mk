libimage_a_SOURCES += \
	libimage/running/kernel.c libimage/running/kernel.h
