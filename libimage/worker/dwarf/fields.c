#include "libimage/worker/dwarf/fields.h"

#include <dwarf.h>

#define DEEPEST 64
#define MAX_DIMENSIONS 8

static bool fixed_address(const struct entry *variable, uint64_t *out)
{
	struct cursor c = entry_block(variable, AT_LOCATION);
	uint8_t operation = cursor_byte(&c);

	if (operation == DW_OP_addr)
		*out = unit_number(variable->unit, &c, variable->unit->address_size);
	else if (operation == DW_OP_addrx || operation == DW_OP_GNU_addr_index)
		*out = unit_address(variable->unit, cursor_varint(&c));
	else
		return false;
	return !c.overrun && !cursor_left(&c);
}

void fields_list_variables(struct dwarf *dwarf,
			   void (*found)(void *context, uint64_t address,
					 const struct entry *variable),
			   void *context)
{
	vec_each(listed, &dwarf->units) {
		struct unit *unit = listed->split ? listed->split : listed;
		struct cursor c;
		struct entry entry;
		uint64_t address;

		for (bool goes_on = unit_open(unit, &c, &entry); goes_on;
		     goes_on = unit_next(unit, &c, &entry)) {
			if (entry.tag == DW_TAG_variable && fixed_address(&entry, &address))
				found(context, address, &entry);
		}
	}
}

/* Finds the type of a variable, member or array element, without typedefs and qualifiers. `out` may
 * be `entry`. */
static bool type_of(const struct entry *entry, struct entry *out)
{
	*out = *entry;
	for (int steps = 0; steps < DEEPEST; steps++) {
		bool has_own = entry_has(out, AT_TYPE);

		if (!entry_follow(out, has_own ? AT_TYPE : AT_ORIGIN, out))
			return false;
		if (has_own && out->tag != DW_TAG_typedef && out->tag != DW_TAG_const_type &&
		    out->tag != DW_TAG_volatile_type && out->tag != DW_TAG_atomic_type &&
		    out->tag != DW_TAG_restrict_type)
			return true;
	}
	return false;
}

/* Reads the next child, and steps over that child's own children. */
static bool next_child(struct unit *unit, struct cursor *c, struct entry *out)
{
	struct entry below;

	if (!unit_next(unit, c, out) || !out->tag)
		return false;
	for (size_t depth = out->has_children; depth && unit_next(unit, c, &below);)
		depth += below.tag ? below.has_children : SIZE_MAX;
	return true;
}

/* In the languages listed here, an array may begin at 1 or be column-major. */
static bool has_arrays_like_c(const struct unit *unit)
{
	switch (unit->language) {
	case DW_LANG_Ada83:
	case DW_LANG_Ada95:
	case DW_LANG_Cobol74:
	case DW_LANG_Cobol85:
	case DW_LANG_Fortran77:
	case DW_LANG_Fortran90:
	case DW_LANG_Fortran95:
	case DW_LANG_Fortran03:
	case DW_LANG_Fortran08:
	case DW_LANG_Julia:
	case DW_LANG_Modula2:
	case DW_LANG_Pascal83:
		return false;
	default:
		return true;
	}
}

/* Returns the number of dimensions. A length is 0 where it is not a constant. */
static size_t dimensions_of(const struct entry *array, uint64_t lengths[MAX_DIMENSIONS])
{
	struct cursor c = entry_children(array);
	struct entry child;
	size_t count = 0;

	while (has_arrays_like_c(array->unit) && next_child(array->unit, &c, &child)) {
		if (count == MAX_DIMENSIONS)
			return 0;
		lengths[count++] = entry_number(
			&child, AT_COUNT, entry_number(&child, AT_UPPER_BOUND, UINT64_MAX) + 1);
	}
	return count;
}

/* Returns the size of a type, or 0 if it is not known. */
static uint64_t size_of(struct entry type)
{
	uint64_t elements = 1;
	uint64_t lengths[MAX_DIMENSIONS];

	for (int steps = 0; type.tag == DW_TAG_array_type && !entry_has(&type, AT_BYTE_SIZE);
	     steps++) {
		size_t count = dimensions_of(&type, lengths);

		if (!count || steps == DEEPEST || !type_of(&type, &type))
			return 0;
		while (count--)
			elements *= lengths[count];
	}
	bool is_pointer = type.tag == DW_TAG_pointer_type || type.tag == DW_TAG_reference_type;

	return elements *
	       entry_number(&type, AT_BYTE_SIZE, is_pointer ? type.unit->address_size : 0);
}

static bool enter_array(struct entry *type, uint64_t *offset, struct buf *out)
{
	uint64_t lengths[MAX_DIMENSIONS];
	size_t count = dimensions_of(type, lengths);

	if (!count || !type_of(type, type))
		return false;
	for (size_t dimension = 0; dimension < count; dimension++) {
		uint64_t stride = size_of(*type);

		for (size_t inner = dimension + 1; inner < count; inner++)
			stride *= lengths[inner];
		if (!stride)
			return false;
		buf_printf(out, "[%" PRIu64 "]", *offset / stride);
		*offset %= stride;
	}
	return true;
}

/* Returns a member's offset, or UINT64_MAX if it has no fixed one, like a static member or a
 * virtual base. */
static uint64_t start_of(const struct entry *member)
{
	struct cursor c = entry_block(member, AT_LOCATION);

	if (c.len)
		return cursor_byte(&c) == DW_OP_plus_uconst ? cursor_varint(&c) : UINT64_MAX;
	return entry_number(member, AT_LOCATION,
			    entry_has(member, AT_BIT_OFFSET)
				    ? entry_number(member, AT_BIT_OFFSET, 0) / 8
				    : UINT64_MAX);
}

/* Returns the number of bytes that a member touches. */
static uint64_t extent_of(const struct entry *member, const struct entry *type)
{
	if (!entry_has(member, AT_BIT_OFFSET) || !entry_has(member, AT_BIT_SIZE))
		return size_of(*type);
	return (entry_number(member, AT_BIT_OFFSET, 0) % 8 + entry_number(member, AT_BIT_SIZE, 0) +
		7) /
	       8;
}

/* Where members overlap, as bit fields do, none is named. */
static bool enter_structure(struct entry *type, uint64_t *offset, struct buf *out)
{
	struct cursor c = entry_children(type);
	struct entry member;
	struct entry its_type;
	struct entry best = { 0 };
	size_t rivals = 0;

	while (next_child(type->unit, &c, &member)) {
		if ((member.tag != DW_TAG_member && member.tag != DW_TAG_inheritance) ||
		    start_of(&member) > *offset || !type_of(&member, &its_type) ||
		    *offset - start_of(&member) >= extent_of(&member, &its_type))
			continue;
		/* A base class may be empty, or a member may lie in its padding. */
		rivals = best.tag == DW_TAG_member ? rivals + 1 : 0;
		if (best.tag != DW_TAG_inheritance || member.tag == DW_TAG_member ||
		    size_of(its_type) > 1)
			best = member;
	}
	if (!best.tag || rivals || !type_of(&best, type))
		return false;
	const char *name = entry_text(&best, AT_NAME);

	/* Such names are reserved for the insides of the standard library. */
	if (name[0] == '_' && name[1] == 'M' && name[2] == '_' && !start_of(&best))
		name = "";
	buf_printf(out, "%s%s", *name ? "." : "", name);
	*offset -= start_of(&best);
	return true;
}

uint64_t fields_describe(const struct entry *variable, uint64_t offset, struct buf *out)
{
	struct entry type;
	bool goes_on = type_of(variable, &type);

	for (int steps = 0; goes_on && steps < DEEPEST; steps++) {
		if (type.tag == DW_TAG_array_type)
			goes_on = enter_array(&type, &offset, out);
		else
			goes_on = (type.tag == DW_TAG_structure_type ||
				   type.tag == DW_TAG_class_type) &&
				  enter_structure(&type, &offset, out);
	}
	return offset;
}
