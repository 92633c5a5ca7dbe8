libworker_a_SOURCES += \
	libimage/jit/serve.c libimage/jit/serve.h
libimage_a_SOURCES += \
	libimage/jit/jit.c libimage/jit/jit.h libimage/jit/object.c libimage/jit/object.h
