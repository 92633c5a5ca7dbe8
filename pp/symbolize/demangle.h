/* From the stored text of symbols to what people are shown. */
#pragma once

#include "pp/profile/profile.h"

/* For all places of one image, in order of address: parts each name from its aliases, demangles
 * them, and tells functions of one name apart. */
void spelling_settle(struct profile *profile, uint32_t image, struct place **places, size_t count);
