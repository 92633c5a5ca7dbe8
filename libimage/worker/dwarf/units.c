#include "libimage/worker/dwarf/units.h"

#include <dwarf.h>

#include "libbase/sort.h"

/* An abbreviation: the tag and the attributes of the entries that have its code. */
struct layout {
	uint64_t code, tag;
	size_t attributes; /* an offset in the section */
	bool has_children;
};

/* An abbreviation table. It is parsed on demand, because most units need only their root entry. */
struct layouts {
	VEC(struct layout) read;
	struct cursor rest;
};

static bool read_header(struct unit *unit, struct cursor c)
{
	unit->version = (uint8_t)unit_number(unit, &c, 2);
	uint8_t type = unit->version >= 5 ? cursor_byte(&c) : DW_UT_compile;

	if (unit->version >= 5)
		unit->address_size = cursor_byte(&c);
	unit->abbrev = unit_number(unit, &c, unit->offset_size);
	if (unit->version < 5)
		unit->address_size = cursor_byte(&c);
	if (type == DW_UT_skeleton || type == DW_UT_split_compile)
		unit->split_id = unit_number(unit, &c, 8);
	unit->first = c.at;
	return !c.overrun && unit->version >= 2 && unit->version <= 5 && type != DW_UT_type &&
	       type != DW_UT_split_type && (unit->address_size == 4 || unit->address_size == 8);
}

void dwarf_list_units(struct dwarf *dwarf)
{
	for (struct cursor c = dwarf->info; cursor_left(&c);) {
		struct unit unit = { .dwarf = dwarf, .start = c.at, .offset_size = 4 };
		uint64_t length = unit_number(&unit, &c, 4);

		if (length == UINT32_MAX)
			length = unit_number(&unit, &c, unit.offset_size = 8);
		struct cursor header = c;

		if (!cursor_take(&c, length))
			break;
		unit.end = header.len = c.at;
		if (read_header(&unit, header))
			vec_add(&dwarf->units, unit);
	}
}

static const struct layout *read_layout(struct layouts *layouts)
{
	struct cursor *c = &layouts->rest;
	struct layout layout = { .code = cursor_varint(c) };

	c->overrun |= !layout.code;
	layout.tag = cursor_varint(c);
	layout.has_children = cursor_byte(c);
	layout.attributes = c->at;
	for (uint64_t name = 1; name;) {
		name = cursor_varint(c);
		if (cursor_varint(c) == DW_FORM_implicit_const)
			cursor_varint(c);
	}
	return c->overrun ? NULL : vec_add(&layouts->read, layout);
}

static const struct layout *layout_of(struct layouts *layouts, uint64_t code)
{
	const struct layout *next;

	if (code <= layouts->read.len && layouts->read.at[code - 1].code == code)
		return &layouts->read.at[code - 1];
	vec_each(layout, &layouts->read) {
		if (layout->code == code)
			return layout;
	}
	while ((next = read_layout(layouts)) && next->code != code)
		continue;
	return next;
}

#define GNU_DISCRIMINATOR 0x2136 /* which elfutils' header lacks */

static enum slot slot_of(uint64_t name)
{
	static const uint8_t standard[] = {
		[DW_AT_low_pc] = AT_LOW_PC,
		[DW_AT_high_pc] = AT_HIGH_PC,
		[DW_AT_ranges] = AT_RANGES,
		[DW_AT_sibling] = AT_SIBLING,
		[DW_AT_name] = AT_NAME,
		[DW_AT_linkage_name] = AT_LINKAGE_NAME,
		[DW_AT_abstract_origin] = AT_ORIGIN,
		[DW_AT_specification] = AT_ORIGIN,
		[DW_AT_call_file] = AT_CALL_FILE,
		[DW_AT_call_line] = AT_CALL_LINE,
		[DW_AT_decl_line] = AT_DECL_LINE,
		[DW_AT_stmt_list] = AT_STMT_LIST,
		[DW_AT_language] = AT_LANGUAGE,
		[DW_AT_comp_dir] = AT_COMP_DIR,
		[DW_AT_dwo_name] = AT_DWO_NAME,
		[DW_AT_addr_base] = AT_ADDR_BASE,
		[DW_AT_str_offsets_base] = AT_STR_OFFSETS_BASE,
		[DW_AT_rnglists_base] = AT_RNGLISTS_BASE,
		[DW_AT_type] = AT_TYPE,
		[DW_AT_location] = AT_LOCATION,
		[DW_AT_data_member_location] = AT_LOCATION,
		[DW_AT_data_bit_offset] = AT_BIT_OFFSET,
		[DW_AT_bit_size] = AT_BIT_SIZE,
		[DW_AT_byte_size] = AT_BYTE_SIZE,
		[DW_AT_upper_bound] = AT_UPPER_BOUND,
		[DW_AT_count] = AT_COUNT,
	};

	if (name < ARRAY_LEN(standard))
		return (enum slot)standard[name];
	return name == DW_AT_MIPS_linkage_name ? AT_LINKAGE_NAME
	       : name == DW_AT_GNU_dwo_name    ? AT_DWO_NAME
	       : name == GNU_DISCRIMINATOR     ? AT_DISCRIMINATOR
	       : name == DW_AT_GNU_dwo_id      ? AT_DWO_ID
	       : name == DW_AT_GNU_addr_base   ? AT_ADDR_BASE
	       : name == DW_AT_GNU_ranges_base ? AT_RANGES_BASE
					       : AT_OTHER;
}

static struct cursor take_block(const struct unit *unit, struct cursor *c, uint64_t form)
{
	if (form == DW_FORM_block || form == DW_FORM_exprloc)
		return cursor_part(c, cursor_varint(c));
	if (form == DW_FORM_block1)
		return cursor_part(c, cursor_byte(c));
	if (form == DW_FORM_block2 || form == DW_FORM_block4)
		return cursor_part(c, unit_number(unit, c, form == DW_FORM_block2 ? 2 : 4));
	return cursor_over(NULL, 0);
}

/* For an inline string or a block, returns its offset. */
static uint64_t read_value(const struct unit *unit, struct cursor *c, uint64_t form)
{
	uint64_t at = c->at;

	switch (form) {
	case DW_FORM_flag_present:
		return 1;
	case DW_FORM_data1:
	case DW_FORM_flag:
	case DW_FORM_ref1:
	case DW_FORM_strx1:
	case DW_FORM_addrx1:
		return cursor_byte(c);
	case DW_FORM_data2:
	case DW_FORM_ref2:
	case DW_FORM_strx2:
	case DW_FORM_addrx2:
		return unit_number(unit, c, 2);
	case DW_FORM_strx3:
	case DW_FORM_addrx3:
		return unit_number(unit, c, 3);
	case DW_FORM_data4:
	case DW_FORM_ref4:
	case DW_FORM_ref_sup4:
	case DW_FORM_strx4:
	case DW_FORM_addrx4:
		return unit_number(unit, c, 4);
	case DW_FORM_data8:
	case DW_FORM_ref8:
	case DW_FORM_ref_sup8:
	case DW_FORM_ref_sig8:
		return unit_number(unit, c, 8);
	case DW_FORM_addr:
		return unit_number(unit, c, unit->address_size);
	case DW_FORM_ref_addr:
		return unit_number(unit, c,
				   unit->version == 2 ? unit->address_size : unit->offset_size);
	case DW_FORM_strp:
	case DW_FORM_line_strp:
	case DW_FORM_strp_sup:
	case DW_FORM_sec_offset:
	case DW_FORM_GNU_ref_alt:
	case DW_FORM_GNU_strp_alt:
		return unit_number(unit, c, unit->offset_size);
	case DW_FORM_udata:
	case DW_FORM_ref_udata:
	case DW_FORM_strx:
	case DW_FORM_addrx:
	case DW_FORM_loclistx:
	case DW_FORM_rnglistx:
	case DW_FORM_GNU_addr_index:
	case DW_FORM_GNU_str_index:
		return cursor_varint(c);
	case DW_FORM_sdata:
		return cursor_signed(c);
	case DW_FORM_string:
		cursor_string(c);
		return at;
	case DW_FORM_data16:
		cursor_take(c, 16);
		return 0;
	case DW_FORM_block:
	case DW_FORM_exprloc:
	case DW_FORM_block1:
	case DW_FORM_block2:
	case DW_FORM_block4:
		take_block(unit, c, form);
		return at;
	default:
		c->overrun = true;
		return 0;
	}
}

bool unit_next(struct unit *unit, struct cursor *c, struct entry *out)
{
	uint64_t code = cursor_varint(c);
	const struct layout *layout = code ? layout_of(unit->layouts, code) : NULL;

	out->unit = unit;
	out->present = 0;
	out->tag = layout ? layout->tag : 0;
	out->has_children = layout && layout->has_children;
	if (!layout)
		return !code && !c->overrun;
	struct cursor specs = cursor_from(unit->dwarf->abbrev, layout->attributes);

	for (uint64_t name; (name = cursor_varint(&specs));) {
		enum slot slot = slot_of(name);
		struct attribute *attribute = &out->attributes[slot];

		attribute->form = cursor_varint(&specs);
		if (attribute->form == DW_FORM_indirect)
			attribute->form = cursor_varint(c);
		attribute->value = attribute->form == DW_FORM_implicit_const
					   ? cursor_signed(&specs)
					   : read_value(unit, c, attribute->form);
		out->present |= 1U << slot;
	}
	out->end = c->at;
	return !c->overrun;
}

uint64_t unit_address(const struct unit *unit, uint64_t index)
{
	const struct unit *home = unit->skeleton ? unit->skeleton : unit;
	struct cursor c =
		cursor_from(home->dwarf->addr, home->addr_base + index * home->address_size);
	uint64_t address = unit_number(home, &c, home->address_size);

	return c.overrun ? UINT64_MAX : address;
}

static bool is_indexed_address(uint64_t form)
{
	return form == DW_FORM_addrx || form == DW_FORM_GNU_addr_index ||
	       (form >= DW_FORM_addrx1 && form <= DW_FORM_addrx4);
}

bool entry_has_address(const struct entry *entry, enum slot slot)
{
	uint64_t form = entry->attributes[slot].form;

	return form == DW_FORM_addr || is_indexed_address(form);
}

uint64_t entry_address(const struct entry *entry, enum slot slot)
{
	const struct attribute *attribute = &entry->attributes[slot];

	return is_indexed_address(attribute->form) ? unit_address(entry->unit, attribute->value)
						   : attribute->value;
}

static struct cursor cursor_in(const struct unit *unit, uint64_t offset)
{
	return cursor_from(cursor_over(unit->dwarf->info.data, unit->end), offset);
}

struct cursor entry_block(const struct entry *entry, enum slot slot)
{
	struct cursor c = cursor_in(entry->unit, entry_number(entry, slot, 0));

	return take_block(entry->unit, &c,
			  entry_has(entry, slot) ? entry->attributes[slot].form : 0);
}

struct cursor entry_children(const struct entry *entry)
{
	return cursor_in(entry->unit, entry->has_children ? entry->end : entry->unit->end);
}

bool unit_open(struct unit *unit, struct cursor *c, struct entry *root)
{
	struct dwarf *dwarf = unit->dwarf;

	if (!unit->layouts && !(unit->layouts = intmap_get(&dwarf->layouts, unit->abbrev))) {
		unit->layouts = ecalloc(1, sizeof(*unit->layouts));
		unit->layouts->rest = cursor_from(dwarf->abbrev, unit->abbrev);
		intmap_put(&dwarf->layouts, unit->abbrev, unit->layouts);
	}
	*c = cursor_in(unit, unit->first);
	if (!unit_next(unit, c, root))
		return false;
	/* A split unit names no bases: its tables follow the headers of their sections. */
	uint64_t length_size = unit->offset_size == 8 ? 12 : 4;

	unit->str_offsets_base =
		entry_number(root, AT_STR_OFFSETS_BASE, unit->version >= 5 ? length_size + 4 : 0);
	unit->rnglists_base = entry_number(root, AT_RNGLISTS_BASE, length_size + 8);
	unit->ranges_base = entry_number(root, AT_RANGES_BASE, 0);
	unit->addr_base = entry_number(root, AT_ADDR_BASE, 0);
	unit->language = entry_number(root, AT_LANGUAGE, 0);
	unit->split_id = entry_number(root, AT_DWO_ID, unit->split_id);
	unit->low_pc = unit->skeleton		    ? unit->skeleton->low_pc
		       : entry_has(root, AT_LOW_PC) ? entry_address(root, AT_LOW_PC)
						    : 0;
	return true;
}

const char *entry_text(const struct entry *entry, enum slot slot)
{
	const struct unit *unit = entry->unit;
	const struct dwarf *dwarf = unit->dwarf;
	uint64_t value = entry_number(entry, slot, 0);
	struct cursor c;

	switch (entry_has(entry, slot) ? entry->attributes[slot].form : 0) {
	case DW_FORM_string:
		return cursor_string_at(dwarf->info, value);
	case DW_FORM_strp:
		return cursor_string_at(dwarf->str, value);
	case DW_FORM_line_strp:
		return cursor_string_at(dwarf->line_str, value);
	case DW_FORM_strp_sup:
	case DW_FORM_GNU_strp_alt:
		return dwarf->shared ? cursor_string_at(dwarf->shared->str, value) : "";
	case DW_FORM_strx:
	case DW_FORM_strx1 ... DW_FORM_strx4:
	case DW_FORM_GNU_str_index:
		c = cursor_from(dwarf->str_offsets,
				unit->str_offsets_base + value * unit->offset_size);
		value = unit_number(unit, &c, unit->offset_size);
		return c.overrun ? "" : cursor_string_at(dwarf->str, value);
	default:
		return "";
	}
}

bool entry_follow(const struct entry *entry, enum slot slot, struct entry *out)
{
	uint64_t form = entry_has(entry, slot) ? entry->attributes[slot].form : 0;
	uint64_t offset = entry_number(entry, slot, 0);
	struct dwarf *dwarf = entry->unit->dwarf;
	struct cursor c;

	if (form >= DW_FORM_ref1 && form <= DW_FORM_ref_udata)
		offset += entry->unit->start;
	else if (form == DW_FORM_GNU_ref_alt || form == DW_FORM_ref_sup4 ||
		 form == DW_FORM_ref_sup8)
		dwarf = dwarf->shared;
	else if (form != DW_FORM_ref_addr)
		return false;
	if (!dwarf)
		return false;
	size_t at = FIRST_WHERE(i, dwarf->units.len, dwarf->units.at[i].end > offset);
	struct unit *unit = at < dwarf->units.len ? &dwarf->units.at[at] : NULL;

	if (!unit || offset < unit->start || (!unit->layouts && !unit_open(unit, &c, out)))
		return false;
	c = cursor_in(unit, offset);
	return unit_next(unit, &c, out);
}
