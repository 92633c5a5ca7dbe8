#include "libbase/os/dynamic.h"

#include <dlfcn.h>

bool dynamic_fill(void *table, const char *library, const char *prefix, const char *const *names)
{
	void *handle = dlopen(library, RTLD_NOW);

	for (size_t i = 0; handle && names[i]; i++) {
		scoped(free_pointer) char *symbol = eformat("%s%s", prefix, names[i]);
		void *function = dlsym(handle, symbol);

		if (!function)
			return false;
		void *slot = (char *)table + i * sizeof(function);

		/* After the first time, other threads may be calling through the table. */
		if (memcmp(slot, &function, sizeof(function)) != 0)
			memcpy(slot, &function, sizeof(function));
	}
	return handle;
}
