/* A shared library with one busy function, named by -DNAME. With -DEXACT it touches pages. */
#include "burn.h"

#ifndef NAME
#define NAME in_library
#endif

#ifdef EXACT
TOUCHER(NAME)
#else
BURNER(NAME)
#endif
