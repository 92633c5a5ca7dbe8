/* Only makes the walker's maps. See events/sampler/walker.h. */
#include "events/bpf/walker/maps.h"
