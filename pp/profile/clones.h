/* Maps the clones that a compiler makes of a function to that function's name. */
#pragma once

/* Cuts off the suffixes that a compiler adds to a name, which differ from build to build. */
void name_across_builds(char *name);
