#include "pp/serve/zoom.h"

#include "libbase/text/text.h"
#include "pp/profile/frames.h"
#include "pp/view/data.h"

#define NO_APP "[unknown]"

unsigned zoom_keys(const char *path, bool is_inverted)
{
	if (!path)
		return 0;
	return strchr(path, '\n') ? ZOOM_KEYS : is_inverted ? BY_SYMBOL : BY_APP;
}

void zoom_narrow(const char *path, bool is_inverted, struct selection *selection)
{
	if (path && !is_inverted && !selection->apps.len && !text_after(path, NO_APP))
		texts_add(&selection->apps, "%.*s", (int)strcspn(path, "\n"), path);
}

struct zoom zoom_for(const struct profile *profile, const char *path, bool is_inverted)
{
	struct zoom zoom = { .profile = profile, .is_inverted = is_inverted };

	if (!path)
		return zoom;
	scoped(free_pointer) char *lines = estrdup(path);

	for (char *rest = lines, *line; (line = strsep(&rest, "\n"));)
		vec_add(&zoom.path, strpool_add(&zoom.names, line));
	zoom.locations = ecalloc(profile->locations.len, sizeof(*zoom.locations));
	for (uint32_t i = 0; i < profile->locations.len; i++) {
		const struct location *at = &profile->locations.at[i];
		scoped(free_pointer) char *label = frame_label(profile, i);
		scoped(free_pointer) char *script =
			page_script_of(profile, at->image, at->defined_in);
		scoped(free_pointer) char *line =
			eformat("%s%s%s", label, *script ? "\t" : "", script);

		zoom.locations[i] = strpool_find(&zoom.names, line);
	}
	return zoom;
}

bool zoom_admits(struct zoom *zoom, const struct bucket *bucket)
{
	const struct profile *profile = zoom->profile;

	if (!zoom->path.len)
		return true;
	const char *app = path_base(profile_text(profile, bucket_context(profile, bucket)->app));

	zoom->stack.len = 0;
	vec_add(&zoom->stack, zoom->locations[bucket->location]);
	for (uint32_t at = call_shown(profile, bucket->caller, bucket->location); at;
	     at = call_further_out(profile, at))
		vec_add(&zoom->stack, zoom->locations[profile->calls.at[at - 1].location]);
	vec_add(&zoom->stack, strpool_find(&zoom->names, *app ? app : NO_APP));
	if (zoom->stack.len < zoom->path.len)
		return false;
	for (size_t i = 0; i < zoom->path.len; i++) {
		uint32_t name = zoom->stack.at[zoom->is_inverted ? i : zoom->stack.len - 1 - i];

		if (!name || name != zoom->path.at[i])
			return false;
	}
	return true;
}

void zoom_release(struct zoom *zoom)
{
	strpool_release(&zoom->names);
	vec_release(&zoom->path);
	vec_release(&zoom->stack);
	free(zoom->locations);
}

void zoom_apply(struct profile *profile, const char *path, bool is_inverted)
{
	scoped(zoom_release) struct zoom zoom = zoom_for(profile, path, is_inverted);
	size_t kept = 0;

	if (!path)
		return;
	vec_each(event, &profile->events)
		event->selected = (struct count){ 0 };
	vec_each(bucket, &profile->buckets) {
		if (zoom_admits(&zoom, bucket)) {
			profile_count_selected(profile, bucket);
			profile->buckets.at[kept++] = *bucket;
		}
	}
	profile->buckets.len = kept;
}
