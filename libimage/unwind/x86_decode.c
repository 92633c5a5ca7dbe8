#include "libimage/unwind/x86_decode.h"

#include "libimage/unwind/number.h"

#define LONGEST 15
#define REX_W 8
#define REX_R 4
#define REX_X 2
#define REX_B 1

/* What follows each opcode: '.' nothing; 'm' an operand byte; '1', '2', '4' and '8' a number of
 * that size; 'z' one of the operand's size up to 4, and 'v' up to 8; 'B' and 'Z' an operand byte
 * and then '1' or 'z'; 't' the latter only in TEST. 'p' is a prefix, and '-' is not used. */
static const char first_map[] = "mmmm1z--mmmm1z--"
				"mmmm1z--mmmm1z--"
				"mmmm1zp-mmmm1zp-"
				"mmmm1zp-mmmm1zp-"
				"----------------"
				"................"
				"---mppppzZ1B----"
				"1111111111111111"
				"BZ-Bmmmmmmmmmmmm"
				"..........-....."
				"8888....1z......"
				"11111111vvvvvvvv"
				"BB2.--BZ-.--.1--"
				"mmmm---.mmmmmmmm"
				"1111----44-1----"
				"p-pp..tt......mm";
static const char second_map[] = "mmmm-.-----.-m--"
				 "mmmmmmmmmmmmmmmm"
				 "--------mmmmmmmm"
				 "-.--------------"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "BBBBmmm.mmmmmmmm"
				 "4444444444444444"
				 "mmmmmmmmmmmmmmmm"
				 "--.mBm-----mBmmm"
				 "mmmmmmmmmmBmmmmm"
				 "mmBmBBBm........"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm"
				 "mmmmmmmmmmmmmmmm";

static char shape_in(unsigned map, uint8_t code)
{
	return (char)(map == 0	 ? first_map[code]
		      : map == 1 ? second_map[code]
		      : map == 3 ? 'B'
				 : 'm');
}

/* Reads the opcode, whose first byte is `first`, and returns its shape. */
static char read_opcode(struct cursor *c, uint8_t first, struct x86_instruction *out)
{
	unsigned map = 0;
	uint8_t code = first;

	if (first == 0xc4 || first == 0xc5 || first == 0x62) {
		map = cursor_byte(c) & 7;
		cursor_take(c, first == 0x62 ? 2 : first == 0xc4);
		out->code = X86_VECTOR;
		return shape_in(first == 0xc5 ? 1 : MAX(map, 1), cursor_byte(c));
	}
	if (first == 0x0f) {
		code = cursor_byte(c);
		map = code == 0x38 ? 2 : code == 0x3a ? 3 : 1;
		code = map > 1 ? cursor_byte(c) : code;
	}
	out->code = (uint16_t)(map << 8 | code);
	return shape_in(map, code);
}

static uint8_t extended(unsigned number, unsigned rex, unsigned bit)
{
	return (uint8_t)((number & 7) | (rex & bit ? 8 : 0));
}

static void read_operands(struct cursor *c, unsigned rex, struct x86_instruction *out)
{
	unsigned operands = cursor_byte(c);
	unsigned mode = operands >> 6;

	out->reg = extended(operands >> 3, rex, REX_R);
	if (mode == 3) {
		out->direct = extended(operands, rex, REX_B);
		return;
	}
	bool has_scale = (operands & 7) == X86_RSP;
	unsigned base = has_scale ? cursor_byte(c) : operands;
	bool is_absolute = mode == 0 && (base & 7) == X86_RBP;

	if (is_absolute && !has_scale)
		out->base = X86_RIP;
	else if (!is_absolute && (!has_scale || extended(base >> 3, rex, REX_X) == X86_RSP))
		out->base = extended(base, rex, REX_B);
	if (mode || is_absolute)
		out->displacement = (int64_t)cursor_number(c, mode == 1 ? 1 : 4, true);
}

bool x86_decode(struct cursor bytes, struct x86_instruction *out)
{
	struct cursor c = cursor_over(bytes.data + bytes.at, MIN(cursor_left(&bytes), LONGEST));
	uint8_t first = cursor_byte(&c);
	unsigned size = 4;
	unsigned rex = 0;

	for (; first_map[first] == 'p'; first = cursor_byte(&c))
		size = first == 0x66 ? 2 : size;
	if (first >> 4 == 4) {
		rex = first;
		first = cursor_byte(&c);
	}
	size = rex & REX_W ? 4 : size;
	*out = (struct x86_instruction){ .is_wide = rex & REX_W,
					 .reg = extended(first, rex, REX_B),
					 .direct = X86_NO_REGISTER,
					 .base = X86_NO_REGISTER };
	char shape = read_opcode(&c, first, out);

	if (strchr("mBZt", shape))
		read_operands(&c, rex, out);
	if (shape == 't')
		shape = (char)((out->reg & 7) > 1 ? 'm' : first & 1 ? 'Z' : 'B');
	if (shape == 'v')
		size = out->is_wide ? 8 : size;
	else if (shape != 'z' && shape != 'Z')
		size = shape == 'B'		      ? 1
		       : shape >= '1' && shape <= '8' ? (unsigned)(shape - '0')
						      : 0;
	if (size)
		out->immediate = (int64_t)cursor_number(&c, size, true);
	out->length = (uint8_t)c.at;
	return !c.overrun && shape != '-' && shape != 'p';
}
