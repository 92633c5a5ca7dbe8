/* A shared library with one busy function, named by -DNAME. */
#include "burn.h"

#ifndef NAME
#define NAME in_library
#endif

BURNER(NAME)
