#include "libimage/supplements.h"

#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "libimage/debugfile.h"

struct supplement_search supplement_search_for(const char *path, int dwarf,
					       const struct texts *dirs)
{
	scoped(free_pointer) char *home = file_path(dwarf);
	struct supplement_search search = { .path = path };

	if (*home)
		texts_add(&search.homes, "%s", home);
	if (*path == '/')
		texts_add_once(&search.homes, "%s", path);
	for (size_t i = 0; dirs && i < dirs->len; i++)
		texts_add(&search.dirs, "%s", dirs->at[i]);
	texts_add(&search.dirs, SYSTEM_DEBUG_DIR);
	return search;
}

void supplement_search_release(struct supplement_search *search)
{
	texts_release(&search->homes);
	texts_release(&search->dirs);
}

void supplement_paths(const struct supplement_search *search, const struct want *want,
		      struct texts *out)
{
	const char *path = want->path;
	const char *installed = path_below(path, SYSTEM_DEBUG_DIR);

	if (*path == '/')
		texts_add(out, "%s", path);
	else if (*want->directory)
		texts_add(out, "%s/%s", want->directory, path);
	vec_each(home, &search->homes) {
		int len = (int)(path_base(*home) - *home);

		if (*path != '/')
			texts_add_once(out, "%.*s%s", len, *home, path);
		texts_add_once(out, "%.*s%s", len, *home, path_base(path));
	}
	vec_each(dir, &search->dirs) {
		texts_add_once(out, "%s/%s", *dir, installed ? installed : path);
		texts_add_once(out, "%s/%s", *dir, path_base(path));
		if (want->kind == SUPPLEMENT_SHARED)
			vec_add(out, debug_path_by_id(*dir, want->id));
	}
}

void supplement_package_paths(const struct supplement_search *search, struct texts *out)
{
	vec_each(home, &search->homes) {
		texts_add_once(out, "%s.dwp", *home);
		if (text_ends_with(*home, ".debug"))
			texts_add_once(out, "%.*s.dwp", (int)(strrchr(*home, '.') - *home), *home);
	}
	vec_each(dir, &search->dirs) {
		texts_add(out, "%s%s.dwp", *dir, search->path);
		texts_add(out, "%s/%s.dwp", *dir, path_base(search->path));
	}
}

char *supplement_copy_name(const struct want *want)
{
	return want->kind == SUPPLEMENT_SHARED ? estrdup("dwz") : eformat("dwo-%s", want->id);
}
