/* Divides its time among itself, a linked library and a loaded one, and prints what each got.
 * Usage: split LIBRARY */
#include <dlfcn.h>
#include <stdio.h>

#include "burn.h"

double in_linked(double seconds);

BURNER(in_program) /* HOT */

int main(int argc, char **argv)
{
	void *library = argc > 1 ? dlopen(argv[1], RTLD_NOW) : NULL;
	double (*in_loaded)(double) = library ? dlsym(library, "in_loaded") : NULL;
	double used[3] = { 0 };

	for (int round = 0; in_loaded && round < 10; round++) {
		used[0] += in_program(0.10);
		used[1] += in_linked(0.06);
		used[2] += in_loaded(0.04);
	}
	printf("%f %f %f\n", used[0], used[1], used[2]);
	return !in_loaded;
}
