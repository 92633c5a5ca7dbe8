#include "pp/profile/wanted.h"

#include "libdb/format/position.h"

static char *name_of(const struct db_tables *tables, const struct db_image *image)
{
	return eformat("%s %s", db_text(tables, image->id), db_text(tables, image->path));
}

bool wanted_find(const struct profile *profile, struct wanted *out)
{
	vec_each(location, &profile->locations) {
		if (!location->selected)
			continue;
		if (!location->raw_name || !location->symbol_size)
			return false;
		scoped(free_pointer) char *image =
			name_of(&profile->tables, &profile->tables.images.at[location->image]);

		vec_add(&out->ranges, { location->symbol_start, strpool_add(&out->images, image),
					location->symbol_size });
	}
	sort_by_image(out->ranges.at, out->ranges.len, sizeof(*out->ranges.at));
	return true;
}

struct wanted_ahead wanted_in(const struct wanted *wanted, const struct db_tables *tables,
			      const struct db_image *image)
{
	scoped(free_pointer) char *name = name_of(tables, image);
	uint32_t number = strpool_find(&wanted->images, name);
	const struct wanted_range *all = wanted->ranges.at;

	if (!number)
		return (struct wanted_ahead){ 0 };
	return (struct wanted_ahead){
		all + FIRST_WHERE(i, wanted->ranges.len, all[i].image >= number),
		all + FIRST_WHERE(i, wanted->ranges.len, all[i].image > number)
	};
}

void wanted_release(struct wanted *wanted)
{
	strpool_release(&wanted->images);
	vec_release(&wanted->ranges);
}
