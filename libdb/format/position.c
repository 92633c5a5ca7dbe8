#include "libdb/format/position.h"

void db_positions_sort(struct db_position *positions, size_t count)
{
	sort_by_image(positions, count, sizeof(*positions));
}

struct db_position *db_frames_by_address(const struct db_tables *tables)
{
	struct db_position *positions = ecalloc(tables->frames.len, sizeof(*positions));

	for (uint32_t i = 0; i < tables->frames.len; i++)
		positions[i] = (struct db_position){ tables->frames.at[i].address,
						     tables->frames.at[i].image, i };
	db_positions_sort(positions, tables->frames.len);
	return positions;
}
