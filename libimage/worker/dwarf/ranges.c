#include "libimage/worker/dwarf/ranges.h"

#include <dwarf.h>

static void read_old_ranges(const struct entry *entry, struct ranges *out)
{
	const struct unit *unit = entry->unit;
	const struct unit *home = unit->skeleton ? unit->skeleton : unit;
	struct cursor c =
		cursor_from(home->dwarf->ranges, entry->attributes[AT_RANGES].value +
							 (unit->skeleton ? home->ranges_base : 0));

	for (uint64_t base = unit->low_pc;;) {
		uint64_t start = unit_number(unit, &c, unit->address_size);
		uint64_t end = unit_number(unit, &c, unit->address_size);

		if (c.overrun || (!start && !end))
			return;
		if (start == (unit->address_size == 8 ? UINT64_MAX : UINT32_MAX))
			base = end;
		else
			vec_add(out, { base + start, base + end });
	}
}

static void read_range_list(const struct entry *entry, struct ranges *out)
{
	const struct unit *unit = entry->unit;
	uint64_t offset = entry->attributes[AT_RANGES].value;
	struct cursor c = unit->dwarf->rnglists;

	if (entry->attributes[AT_RANGES].form == DW_FORM_rnglistx) {
		cursor_take(&c, unit->rnglists_base + offset * unit->offset_size);
		offset = unit->rnglists_base + unit_number(unit, &c, unit->offset_size);
	}
	c = cursor_from(unit->dwarf->rnglists, c.overrun ? UINT64_MAX : offset);
	for (uint64_t base = unit->low_pc;;) {
		uint8_t kind = cursor_byte(&c);

		if (kind == DW_RLE_end_of_list || kind > DW_RLE_start_length)
			return;
		uint64_t start = kind == DW_RLE_offset_pair ? base + cursor_varint(&c)
				 : kind < DW_RLE_offset_pair
					 ? unit_address(unit, cursor_varint(&c))
					 : unit_number(unit, &c, unit->address_size);

		if (kind == DW_RLE_base_addressx || kind == DW_RLE_base_address)
			base = start;
		else if (kind == DW_RLE_offset_pair)
			vec_add(out, { start, base + cursor_varint(&c) });
		else if (kind == DW_RLE_startx_endx)
			vec_add(out, { start, unit_address(unit, cursor_varint(&c)) });
		else if (kind == DW_RLE_start_end)
			vec_add(out, { start, unit_number(unit, &c, unit->address_size) });
		else
			vec_add(out, { start, start + cursor_varint(&c) });
	}
}

void entry_ranges(const struct entry *entry, struct ranges *out)
{
	out->len = 0;
	if (entry_has(entry, AT_RANGES)) {
		(entry->unit->version >= 5 ? read_range_list : read_old_ranges)(entry, out);
	} else if (entry_has(entry, AT_LOW_PC) && entry_has(entry, AT_HIGH_PC)) {
		uint64_t start = entry_address(entry, AT_LOW_PC);
		bool is_size = !entry_has_address(entry, AT_HIGH_PC);

		vec_add(out, { start, (is_size ? start : 0) + entry_address(entry, AT_HIGH_PC) });
	}
}
