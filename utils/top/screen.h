/* Draws `everprof top` on a terminal, and handles its keys. */
#pragma once

#include "utils/top/browser.h"

/* Returns when the user quits. */
MUST_USE struct error *screen_run(struct browser *browser, bool has_colour);
