/* The layout of V8, from the constants that node publishes for debuggers. */
#pragma once

#include "events/bpf/walker/layouts.h"
#include "libimage/interpreter.h"

/* Returns why its frames cannot be walked, or an empty string. */
const char *v8_layout_of(const struct interpreter *found, struct v8_layout *out);
