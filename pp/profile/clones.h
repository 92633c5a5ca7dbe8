/* The compiler's parts and variants of a function belong to it. */
#pragma once

/* In place: without what a compiler adds to a name, which differs from build to build. */
void name_across_builds(char *name);
