/* An inlined function for lines.c, to test samples on a header's lines. */
#pragma once
static inline __attribute__((always_inline)) unsigned long scramble(unsigned long state)
{
	for (int round = 0; round < 20; round++)
		state = (state ^ (state >> 29)) % 1000000007 * 6364136223846793005U; /* INNER */
	return state;
}
