/* Works for so many seconds of CPU, of which `validate` takes PERCENT in a hundred. */
#include <stdlib.h>

#include "burn.h"

#ifndef PERCENT
#define PERCENT 10
#endif

BURNER(parse)
BURNER(validate)
BURNER(render)

int main(int argc, char **argv)
{
	double seconds = argc > 1 ? strtod(argv[1], NULL) : 1;
	double used[3] = { 0 };

	/* Whichever is furthest behind its share goes next. */
	while (used[0] + used[1] + used[2] < seconds) {
		if (used[0] <= (used[0] + used[1] + used[2]) * PERCENT / 100)
			used[0] += validate(0);
		else if (used[1] <= used[2])
			used[1] += parse(0);
		else
			used[2] += render(0);
	}
	return 0;
}
