#include "libimage/debugfile.h"

#include "libbase/file.h"
#include "libbase/text.h"
#include "libimage/facts.h"

#define SYSTEM_DEBUG_DIR "/usr/lib/debug"

struct places {
	struct texts by_link; /* must match the CRC, which tells apart builds with one build id */
	struct texts by_id;
};

static void places_release(struct places *places)
{
	texts_release(&places->by_link);
	texts_release(&places->by_id);
}

static void list_places(const struct debug_search *search, struct places *out)
{
	const char *id = search->build_id;
	const char *link = search->debuglink;
	const char *base = path_base(search->path);
	int home = (int)(base - search->path);
	bool has_id = strlen(id) > 2 && !id[strspn(id, "0123456789abcdef")];
	bool has_link = *link && !strchr(link, '/');
	size_t extra = search->dirs ? search->dirs->len : 0;

	if (has_link && !streq(link, base))
		texts_add(&out->by_link, "%.*s%s", home, search->path, link);
	if (has_link)
		texts_add(&out->by_link, "%.*s.debug/%s", home, search->path, link);
	for (size_t i = 0; i <= extra; i++) {
		const char *dir = i < extra ? search->dirs->at[i] : SYSTEM_DEBUG_DIR;

		if (has_link) {
			texts_add(&out->by_link, "%s%.*s%s", dir, home, search->path, link);
			texts_add(&out->by_link, "%s/%s", dir, link);
		}
		if (has_id)
			texts_add(&out->by_id, "%s/.build-id/%.2s/%s.debug", dir, id, id + 2);
		if (has_id && !has_link && i < extra) {
			texts_add(&out->by_id, "%s/%s.debug", dir, base);
			texts_add(&out->by_id, "%s/%s", dir, base); /* an unstripped copy */
		}
	}
}

static bool any_exists(const struct texts *paths)
{
	vec_each(path, paths) {
		if (access(*path, F_OK) == 0)
			return true;
	}
	return false;
}

bool debug_file_may_exist(const struct debug_search *search)
{
	scoped(places_release) struct places places = { 0 };

	list_places(search, &places);
	return any_exists(&places.by_link) || any_exists(&places.by_id);
}

static uint32_t attach_first(struct worker *worker, const struct debug_search *search,
			     const struct texts *paths, const char *build_id, struct texts *notes)
{
	scoped(buf_release) struct buf body = { 0 };

	buf_string(&body, build_id);
	buf_varint(&body, search->debuglink_crc);
	vec_each(path, paths) {
		scoped(fd_close) int fd = file_open_regular(AT_FDCWD, *path);
		scoped(image_facts_release) struct image_facts facts = { 0 };
		struct cursor reply;

		if (fd < 0)
			continue;
		struct error *err = worker_call(worker, REQUEST_ATTACH, &body, fd, &reply);

		if (!err)
			err = image_facts_decode(&facts, &reply);
		if (!err && facts.flags)
			return facts.flags;
		if (notes && err)
			texts_add_once(
				notes,
				"%s is not used for %s: %s; supply the debug file of that very build",
				*path, search->path, err->text);
		error_free(err);
	}
	return 0;
}

uint32_t debug_file_attach(struct worker *worker, const struct debug_search *search,
			   struct texts *notes)
{
	scoped(places_release) struct places places = { 0 };

	list_places(search, &places);
	uint32_t flags = attach_first(worker, search, &places.by_link, "", notes);

	return flags ? flags : attach_first(worker, search, &places.by_id, search->build_id, notes);
}
