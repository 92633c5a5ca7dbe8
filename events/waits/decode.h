/* Makes a sighting look like a sample of the kernel's, so that it takes the same path. */
#pragma once

#include "events/record/record.h"
#include "events/record/sighting.h"
#include "libbase/buf.h"

/* Set `stacks`, and leave the rest zero. */
struct sighting_decoder {
	enum sample_stack stacks; /* STACK_NOT_KEPT, STACK_CHAINED or STACK_COPIED */
	struct buf chain, registers;
};

/* Takes the next sighting from `bytes`, or returns false. The record is a RECORD_SIGHTING, or if it
 * has a stack, a RECORD_SAMPLE. It points into the bytes and into the decoder. */
bool sighting_decode(struct sighting_decoder *decoder, struct cursor *bytes, struct record *out);
void sighting_decoder_release(struct sighting_decoder *decoder);
