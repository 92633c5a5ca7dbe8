#include "events/waits/decode.h"

#include <linux/perf_event.h>

#define WORD sizeof(uint64_t)
#define MOST_FRAME_RECORDS 127

/* Where the kernel's struct pt_regs has each of SAMPLED_REGISTERS, and those that matter here. */
#ifdef __x86_64__
static const uint8_t places[] = { 10, 5, 11, 12, 13, 14, 4, 19, 16, 9, 8, 7, 6, 3, 2, 1, 0 };
#define PLACE(number) places[number]
#define IS_64_BIT(registers) ((uint16_t)(registers)[17] == 0x33)
enum {
	FRAME_POINTER = 4,
	PC = 16,
	SP = 19
};
#else
#define PLACE(number) (number)
#define IS_64_BIT(registers) (!((registers)[33] & 0x10))
enum {
	FRAME_POINTER = 29,
	SP = 31,
	PC = 32
};
#endif

static void put_word(struct buf *out, uint64_t word)
{
	buf_put(out, &word, sizeof(word));
}

/* The kernel cannot follow the frame pointers of another thread, so this does it in the copy. */
static void follow_frame_pointers(const __u64 *registers, struct cursor copy, struct buf *chain)
{
	uint64_t at = registers[FRAME_POINTER] - registers[SP];

	for (int i = 0; i < MOST_FRAME_RECORDS && at < copy.len && copy.len - at >= 2 * WORD; i++) {
		uint64_t record[2];

		memcpy(record, copy.data + at, sizeof(record));
		put_word(chain, record[1]);
		if (record[0] - registers[SP] <= at)
			break;
		at = record[0] - registers[SP];
	}
}

static void decode_stack(struct sighting_decoder *decoder, struct cursor *bytes, bool is_torn,
			 struct sample *out)
{
	struct sighted_stack stack;

	cursor_copy(bytes, &stack, sizeof(stack));
	out->copy = cursor_part(bytes, stack.copy_size);
	out->pieces = cursor_part(bytes, stack.pieces_size);
	struct cursor kernel = cursor_part(bytes, stack.chain_size);

	out->language = cursor_part(bytes, stack.language_size);
	out->mode = kernel.len ? MODE_KERNEL : MODE_USER;
	out->ip = stack.registers[PC];
	decoder->chain.len = decoder->registers.len = 0;
	if (kernel.len) {
		put_word(&decoder->chain, (uint64_t)PERF_CONTEXT_KERNEL);
		buf_put(&decoder->chain, kernel.data, kernel.len);
		out->ip = cursor_u64(&kernel) - 1; /* it is a return address */
	}
	put_word(&decoder->chain, (uint64_t)PERF_CONTEXT_USER);
	put_word(&decoder->chain, stack.registers[PC]);
	if (IS_64_BIT(stack.registers))
		follow_frame_pointers(stack.registers, out->copy, &decoder->chain);
	for (int i = 0; i < __builtin_popcountll(SAMPLED_REGISTERS); i++)
		put_word(&decoder->registers, stack.registers[PLACE(i)]);
	out->chain = cursor_of(&decoder->chain);
	out->registers = cursor_of(&decoder->registers);
	out->abi = IS_64_BIT(stack.registers) ? PERF_SAMPLE_REGS_ABI_64 : PERF_SAMPLE_REGS_ABI_32;
	out->stack = decoder->stacks != STACK_NOT_KEPT && (is_torn || !out->copy.len)
			     ? STACK_SHED
			     : decoder->stacks;
}

bool sighting_decode(struct sighting_decoder *decoder, struct cursor *bytes, struct record *out)
{
	struct cursor own = cursor_part(bytes, sizeof(struct sighting));
	struct sighting sighting;

	if (bytes->overrun)
		return false;
	memcpy(&sighting, own.data, sizeof(sighting));
	struct cursor rest = cursor_part(bytes, sighting.size - own.len);

	*out = (struct record){
		.kind = sighting.stack ? RECORD_SAMPLE : RECORD_SIGHTING,
		.pid = sighting.pid,
		.tid = sighting.tid,
		.time = sighting.time,
		.sample = { .cgroup = sighting.cgroup, .cpu = NO_CPU, .sighting = own }
	};
	if (sighting.stack)
		decode_stack(decoder, &rest, sighting.stack == STACK_TORN, &out->sample);
	return !rest.overrun && sighting.kind <= NOT_WAITING;
}

void sighting_decoder_release(struct sighting_decoder *decoder)
{
	buf_release(&decoder->chain);
	buf_release(&decoder->registers);
}
