/* Since Linux 5.8, arm64's vDSO has no call frame information. Its code is small and regular, so
 * the rules are found by following it from each of its symbols. */
#pragma once

#include "libimage/unwind/idioms.h"

/* Does nothing for any other image, or if some instruction's effect on the stack is not known. */
void arm64_vdso_compile(const struct idioms *in);
