#include "daemon/runtimes/layouts/layouts.h"

#include <elf.h>

static const struct known_layout layouts[] = {
#include "daemon/runtimes/layouts/perl.inc"
#include "daemon/runtimes/layouts/php.inc"
#include "daemon/runtimes/layouts/python.inc"
#include "daemon/runtimes/layouts/ruby.inc"
};

const struct known_layout *layout_find(enum language language, unsigned major, unsigned minor,
				       unsigned flags, unsigned machine)
{
	for (const struct known_layout *known = layouts; known < layouts + ARRAY_LEN(layouts);
	     known++) {
		if (known->language == language && known->major == major && known->minor == minor &&
		    known->flags == flags && (!known->machine || known->machine == machine))
			return known;
	}
	return NULL;
}
