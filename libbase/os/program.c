#include "libbase/os/program.h"

#include <limits.h>
#include <unistd.h>

#include "libbase/text/text.h"

/* Returns the part of `dir` after the configured prefix, or NULL if it is outside the prefix. */
static const char *below_prefix(const char *dir)
{
	return text_after(dir, EXEC_PREFIX);
}

char *program_path(const char *name, const char *installed_dir)
{
	static const char *const homes[] = { BINDIR, SBINDIR };
	scoped(texts_release) struct texts candidates = { 0 };
	char self[PATH_MAX] = "";

	if (readlink("/proc/self/exe", self, sizeof(self) - 1) > 0 && *self == '/') {
		*strrchr(self, '/') = 0;
		texts_add(&candidates, "%s/%s", self, name);
	}
	for (size_t i = 0; i < ARRAY_LEN(homes) && below_prefix(installed_dir); i++) {
		const char *home = below_prefix(homes[i]);

		if (home && text_ends_with(self, home))
			texts_add(&candidates, "%.*s%s/%s", (int)(strlen(self) - strlen(home)),
				  self, below_prefix(installed_dir), name);
	}
	vec_each(path, &candidates) {
		if (access(*path, X_OK) == 0)
			return estrdup(*path);
	}
	return eformat("%s/%s", installed_dir, name);
}
