libworker_a_SOURCES += libimage/jit/serve.c libimage/jit/serve.h
