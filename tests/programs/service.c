/* Works for so many seconds of CPU, of which `validate` takes PERCENT in a hundred. */
#include <stdlib.h>

#include "burn.h"

#ifndef PERCENT
#define PERCENT 10
#endif
#define LONGEST_TURN 0.001 /* seconds */

BURNER(parse)
BURNER(validate)
BURNER(render)

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	double used[3] = { 0 };

	/* Whichever is furthest behind its share goes next. Turns of one length could fall into
	 * step with the timer, which would then sample one function too often. */
	while (used[0] + used[1] + used[2] < seconds) {
		double turn = drand48() * LONGEST_TURN;

		if (used[0] <= (used[0] + used[1] + used[2]) * PERCENT / 100)
			used[0] += validate(turn);
		else if (used[1] <= used[2])
			used[1] += parse(turn);
		else
			used[2] += render(turn);
	}
	return 0;
}
