#include "libimage/elf/frames.h"

#include <dwarf.h>

static uint64_t read_number(const struct frames *frames, struct cursor *c, unsigned size,
			    bool is_signed)
{
	uint64_t sign = is_signed ? UINT64_C(1) << (8 * size - 1) : 0;

	return (cursor_fixed(c, size, frames->big_endian) ^ sign) - sign;
}

uint64_t frames_pointer(const struct frames *frames, struct cursor *c, uint8_t encoding)
{
	uint64_t value = (encoding & 0x70) == DW_EH_PE_pcrel ? frames->address + c->at : 0;
	unsigned form = encoding & 7;
	bool is_signed = encoding & DW_EH_PE_signed;

	c->overrun |= form > DW_EH_PE_udata8 || (encoding & 0x70) > DW_EH_PE_pcrel;
	if (form == DW_EH_PE_uleb128)
		value += is_signed ? cursor_signed(c) : cursor_varint(c);
	else if (!c->overrun)
		value += read_number(frames, c, form ? 1U << (form - 1) : frames->word, is_signed);
	return frames->word == 4 ? (uint32_t)value : value;
}

uint64_t frames_find(const struct frames *header)
{
	struct cursor c = header->bytes;
	uint8_t version = cursor_byte(&c);
	uint8_t encoding = cursor_byte(&c);

	cursor_take(&c, 2);
	uint64_t address = frames_pointer(header, &c, encoding);

	return version == 1 && !c.overrun ? address : 0;
}

struct cursor frames_next(const struct frames *frames, struct cursor *all, uint64_t *common)
{
	uint64_t size = read_number(frames, all, 4, false);
	unsigned width = size == UINT32_MAX ? 8 : 4;

	if (width == 8)
		size = read_number(frames, all, 8, false);
	struct cursor entry = *all;
	size_t start = entry.at;

	entry.overrun |= !cursor_take(all, size);
	entry.len = all->at;
	uint64_t id = read_number(frames, &entry, frames->is_eh ? 4 : width, !frames->is_eh);

	*common = !frames->is_eh ? id : id ? start - id : FRAMES_NO_COMMON;
	return entry;
}

static void read_augmentation(const struct frames *frames, const char *letters, struct cursor *c,
			      struct frames_common *out)
{
	struct cursor data = cursor_part(c, cursor_varint(c));

	for (; *letters; letters++) {
		if (*letters == 'R')
			out->encoding = cursor_byte(&data);
		else if (*letters == 'P')
			frames_pointer(frames, &data, cursor_byte(&data) & 15);
		else if (*letters == 'L')
			cursor_byte(&data);
		else if (*letters == 'S')
			out->is_signal = true;
	}
	c->overrun |= data.overrun;
}

bool frames_read_common(const struct frames *frames, uint64_t position, struct frames_common *out)
{
	struct cursor all = cursor_from(frames->bytes, position);
	uint64_t id;
	struct cursor c = frames_next(frames, &all, &id);
	uint8_t version = cursor_byte(&c);
	const char *letters = cursor_string(&c);

	*out = (struct frames_common){ .has_augmentation = *letters == 'z',
				       .is_signal = streq(letters, "S") };
	if (version >= 4)
		cursor_take(&c, 2); /* the sizes of an address and a segment */
	out->code_unit = cursor_varint(&c);
	out->data_unit = (int64_t)cursor_signed(&c);
	out->link = version == 1 ? cursor_byte(&c) : cursor_varint(&c);
	if (out->has_augmentation)
		read_augmentation(frames, letters, &c, out);
	else if (*letters && !out->is_signal)
		return false;
	out->code = c;
	return id == FRAMES_NO_COMMON && !c.overrun;
}

bool frames_read_function(const struct frames *frames, const struct frames_common *common,
			  struct cursor entry, struct frames_function *out)
{
	out->start = frames_pointer(frames, &entry, common->encoding);
	out->size = frames_pointer(frames, &entry, common->encoding & 7);
	if (common->has_augmentation)
		cursor_take(&entry, cursor_varint(&entry));
	out->code = entry;
	return !entry.overrun && !(common->encoding & DW_EH_PE_indirect);
}
