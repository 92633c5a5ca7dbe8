#include "libimage/unwind/arm64_flow.h"

#define WIDTH 4
#define SP 31
#define LINK 30
#define FIRST_PRESERVED 19
#define LARGEST (64 << 10) /* of the code that is followed at once */

/* The state of the stack just before an instruction. */
struct state {
	bool is_reached;
	int64_t depth; /* of the stack pointer, below the caller's */
	/* Where each register is saved, relative to the caller's stack pointer; 0 if it is not. */
	int64_t slots[LINK + 1];
};

struct walk {
	struct cursor code;
	struct state *states;
	VEC(size_t) pending;
	bool is_lost;
};

static uint32_t field(uint32_t word, unsigned low, unsigned bits)
{
	return word >> low & ((1U << bits) - 1);
}

static int64_t signed_field(uint32_t word, unsigned low, unsigned bits)
{
	int64_t value = field(word, low, bits);

	return value >> (bits - 1) ? value - (INT64_C(1) << bits) : value;
}

static void reach(struct walk *walk, size_t at, struct state state)
{
	if (at >= walk->code.len / WIDTH)
		return;
	if (walk->states[at].is_reached) {
		walk->is_lost |= walk->states[at].depth != state.depth;
		return;
	}
	walk->states[at] = state;
	walk->states[at].is_reached = true;
	vec_add(&walk->pending, at);
}

static void transfer(struct state *state, bool is_load, uint32_t reg, int64_t offset)
{
	int64_t slot = offset - state->depth;

	if (reg < FIRST_PRESERVED || reg > LINK)
		return;
	if (is_load && state->slots[reg] == slot)
		state->slots[reg] = 0;
	else if (!is_load && !state->slots[reg])
		state->slots[reg] = slot;
}

/* A load or store whose base is the stack pointer. */
static void access_stack(struct state *state, uint32_t word)
{
	bool is_pair = (word & 0x3a000000) == 0x28000000;
	bool is_vector = field(word, 26, 1);
	bool is_load = field(word, 22, 1);
	uint32_t size = field(word, 30, 2);
	uint32_t indexing = field(word, is_pair ? 23 : 10, 2); /* 1: post-index, 3: pre-index */
	int64_t offset;

	if (is_pair) {
		offset = signed_field(word, 15, 7) * (4 << (is_vector ? size : size / 2));
	} else if ((word & 0x3b200000) == 0x38000000) {
		offset = signed_field(word, 12, 9);
	} else if ((word & 0x3b000000) == 0x39000000) {
		offset = (int64_t)field(word, 10, 12) << size;
		indexing = 0;
	} else {
		return;
	}
	if (!is_vector && size == (is_pair ? 2 : 3)) {
		transfer(state, is_load, field(word, 0, 5), indexing == 1 ? 0 : offset);
		if (is_pair)
			transfer(state, is_load, field(word, 10, 5),
				 (indexing == 1 ? 0 : offset) + 8);
	}
	state->depth -= indexing % 2 ? offset : 0;
}

/* Queues the target of a branch. Returns false if execution cannot reach the next instruction. */
static bool branch(struct walk *walk, size_t at, uint32_t word)
{
	const struct state *state = &walk->states[at];
	bool is_call = word >> 26 == 0x25 || (word & 0xfffffc1f) == 0xd63f0000;
	bool is_return = (word & 0xfffffc1f) == 0xd65f0000;

	walk->is_lost |= (is_call && !state->slots[LINK]) || (is_return && state->depth);
	if ((word & 0x7c000000) == 0x14000000) { /* b, bl */
		reach(walk, at + (size_t)signed_field(word, 0, 26),
		      is_call ? (struct state){ 0 } : *state);
		return is_call;
	}
	if ((word & 0xff000000) == 0x54000000 ||
	    (word & 0x7e000000) == 0x34000000) /* b.cond, cbz */
		reach(walk, at + (size_t)signed_field(word, 5, 19), *state);
	if ((word & 0x7e000000) == 0x36000000) /* tbz */
		reach(walk, at + (size_t)signed_field(word, 5, 14), *state);
	return is_call || ((word & 0xfe000000) != 0xd6000000 &&
			   (word & 0xffe0001f) != 0xd4200000); /* ret, br; brk */
}

static void follow(struct walk *walk, size_t at)
{
	struct cursor bytes = cursor_over(walk->code.data + at * WIDTH, WIDTH);
	uint32_t word = cursor_le32(&bytes);
	struct state state = walk->states[at];
	int64_t amount = (int64_t)field(word, 10, 12) << (12 * field(word, 22, 1));
	bool may_set_sp = (word & 0x3f800000) == 0x11000000 || (word & 0x3fe00000) == 0x0b200000 ||
			  ((word & 0x1f800000) == 0x12000000 && field(word, 29, 2) != 3);

	if ((word & 0xbf8003ff) == 0x910003ff) /* add or sub sp, sp, #amount */
		state.depth += field(word, 30, 1) ? amount : -amount;
	else if (may_set_sp && field(word, 0, 5) == SP)
		walk->is_lost = true;
	else if (field(word, 5, 5) == SP)
		access_stack(&state, word);
	if (branch(walk, at, word))
		reach(walk, at + 1, state);
}

static uint32_t rule_of(struct builder *b, const struct state *state)
{
	struct draft draft = draft_at_entry(b->machine, state->depth);

	for (unsigned reg = FIRST_PRESERVED; reg <= LINK; reg++) {
		if (state->slots[reg])
			draft_save(&draft, reg, SAVE_AT_OFFSET, state->slots[reg]);
	}
	return builder_rule(b, &draft);
}

/* Follows the pending paths, adds their rules if they agree, and releases the walk. Its code lies
 * at `offset` in the file. */
static void finish(struct builder *b, struct walk *walk, uint64_t offset)
{
	while (walk->pending.len)
		follow(walk, walk->pending.at[--walk->pending.len]);
	for (size_t at = 0; !walk->is_lost && at < walk->code.len / WIDTH; at++) {
		if (walk->states[at].is_reached)
			builder_cover(b, offset + at * WIDTH, offset + (at + 1) * WIDTH,
				      rule_of(b, &walk->states[at]));
	}
	vec_release(&walk->pending);
	free(walk->states);
}

void arm64_vdso_compile(const struct idioms *in)
{
	struct walk walk = { .code = in->file };
	bool is_vdso = false;
	uint64_t offset;

	vec_each(symbol, &in->symbols->symbols)
		is_vdso |= streq(symtab_name(in->symbols, symbol), "__kernel_clock_gettime");
	if (!is_vdso || in->b->machine != &machine_arm64 || in->file.len > LARGEST)
		return;
	walk.states = ecalloc(in->file.len / WIDTH, sizeof(*walk.states));
	vec_each(symbol, &in->symbols->symbols) {
		if (!strstr(symtab_name(in->symbols, symbol), "sigreturn") &&
		    builder_offset(in->b, symbol->start, &offset))
			reach(&walk, offset / WIDTH, (struct state){ 0 });
	}
	finish(in->b, &walk, 0);
	builder_settle(in->b);
}

void arm64_flow_compile(const struct idioms *in, uint64_t start, uint64_t end)
{
	const struct symtab *symbols = in->symbols;
	uint64_t address;

	if (!image_address(in->b->facts, start, &address))
		return;
	for (size_t i = symtab_count_before(symbols, address);
	     i < symbols->symbols.len && symbols->symbols.at[i].start - address < end - start;
	     i++) {
		const struct symbol *symbol = &symbols->symbols.at[i];
		uint64_t at = start + (symbol->start - address);
		struct walk walk = { .code = cursor_over(in->file.data + at,
							 MIN(symbol->size, end - at)) };

		/* A function's cold part begins within its frame. */
		if (walk.code.len < WIDTH || walk.code.len > LARGEST ||
		    strstr(symtab_name(symbols, symbol), ".cold"))
			continue;
		walk.states = ecalloc(walk.code.len / WIDTH, sizeof(*walk.states));
		reach(&walk, 0, (struct state){ 0 });
		finish(in->b, &walk, at);
	}
}
