#include "daemon/images/images.h"

#include "daemon/sources/jit/naming.h"

void images_open(struct db_quota *db, struct runtime_registry *registry, struct images *out)
{
	*out = (struct images){ .copy_lru = db_copy_lru_open(db), .scripts = script_namer_new(db) };
	out->lock_waits = lock_waits_new(db->dir);
	vec_add(&out->sources, jit_frame_source_new(out->copy_lru, NULL));
	out->cache = image_cache_new(out->copy_lru, &out->sources, registry);
}

bool images_close(struct images *images, bool is_stuck)
{
	if (!images->cache)
		return true;
	if (!image_cache_free(images->cache) || is_stuck)
		return false;
	vec_each(source, &images->sources)
		(*source)->destroy(*source);
	vec_release(&images->sources);
	lock_waits_free(images->lock_waits);
	script_namer_free(images->scripts);
	db_copy_lru_close(images->copy_lru);
	return true;
}
