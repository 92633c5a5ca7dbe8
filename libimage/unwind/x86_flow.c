#include "libimage/unwind/x86_flow.h"

#include <dwarf.h>

#include "libimage/unwind/x86_decode.h"

#define LARGEST (2 << 20)
#define EFFORT_PER_BYTE 4
#define HIGHEST (1 << 22)
#define UNKNOWN_HEIGHT INT32_MAX
#define SAVED 6
#define SAVED_RBP 1

/* A byte's mark is 0, INSIDE, or FIRST_STATE plus the number of the state before its instruction;
 * and it may have three further bits. */
#define INSIDE 1
#define FIRST_STATE 2
#define MAY_RETURN 0x2000
#define IS_KEPT 0x4000
#define IS_ENTRY 0x8000

/* The registers that a function preserves, as instructions and as DWARF number them. */
static const uint8_t saved_registers[SAVED][2] = { { 3, 3 },   { 5, 6 },   { 12, 12 },
						   { 13, 13 }, { 14, 14 }, { 15, 15 } };

/* Heights count the bytes below the return address. */
struct state {
	int32_t height;
	int32_t frame;	      /* where %rbp points to its own saved value, or 0 */
	int32_t slots[SAVED]; /* where each register is saved, or 0 */
	/* Code that aligns its stack keeps the old stack pointer in a register, or then stores it.
	 */
	struct kept_pointer {
		int32_t height;
		int32_t reg;  /* plus one, or 0 */
		int32_t slot; /* above the stack pointer, plus one; or 0 */
	} kept;
};

struct place {
	size_t at;
	struct state state;
};

/* Where a path ends. */
enum ending {
	USUAL,
	PASSES_TABLES, /* a jump through a register is taken to lead to the code after it */
	ENDS_AT_CALLS,
};

struct flow {
	struct cursor code;
	uint16_t *marks;
	SET(struct state) states;
	int64_t effort;

	/* Of the function that is being followed. */
	VEC(struct place) pending;
	VEC(size_t) marked;
	bool is_lost, is_proved, has_called, may_return;
	enum ending ending;
};

static unsigned mark_at(const struct flow *f, size_t at)
{
	return f->marks[at] & (MAY_RETURN - 1);
}

static bool decode_at(const struct flow *f, size_t at, struct x86_instruction *out)
{
	return x86_decode(cursor_from(f->code, at), out);
}

static bool is_padding(const struct x86_instruction *i)
{
	return (i->code == 0x90 && !i->reg) || i->code == 0x11f || i->code == 0xcc;
}

static bool is_indirect(const struct x86_instruction *i, unsigned operation)
{
	return i->code == 0xff && (i->reg & 7) == operation;
}

static bool is_call(const struct x86_instruction *i)
{
	return i->code == 0xe8 || is_indirect(i, 2);
}

static bool is_return(const struct x86_instruction *i)
{
	return i->code == 0xc3 || i->code == 0xc2;
}

static bool is_branch(const struct x86_instruction *i)
{
	return i->code >> 4 == 7 || i->code >> 4 == 0x18 || i->code >> 2 == 0xe0 >> 2 ||
	       i->code == 0xe9 || i->code == 0xeb;
}

/* The last three are hlt, int3 and ud2. */
static bool ends_block(const struct x86_instruction *i)
{
	return is_return(i) || is_indirect(i, 4) || i->code == 0xe9 || i->code == 0xeb ||
	       i->code == 0xf4 || i->code == 0xcc || i->code == 0x10b;
}

static void save(struct state *s, unsigned reg, int64_t slot)
{
	for (size_t n = 0; n < SAVED && s->height != UNKNOWN_HEIGHT; n++) {
		if (saved_registers[n][0] == reg && !s->slots[n] && slot > 0 && slot < HIGHEST)
			s->slots[n] = (int32_t)slot;
	}
}

/* What lay in the part that is given up has been restored. */
static void set_height(struct state *s, int64_t height)
{
	for (size_t n = 0; n < SAVED; n++) {
		if (s->slots[n] > height && s->slots[n] <= s->height)
			s->slots[n] = 0;
	}
	s->frame = s->slots[SAVED_RBP] ? s->frame : 0;
	s->height = height < HIGHEST && height > -HIGHEST ? (int32_t)height : UNKNOWN_HEIGHT;
}

static void grow(struct state *s, int64_t bytes)
{
	if (s->height != UNKNOWN_HEIGHT)
		set_height(s, s->height + bytes);
	else if (s->kept.slot)
		s->kept.slot = (int32_t)MAX(MIN(s->kept.slot + bytes, HIGHEST), 0);
}

static void set_from_frame(struct state *s, int64_t displacement)
{
	set_height(s, s->frame ? s->frame - displacement : UNKNOWN_HEIGHT);
}

/* Returns the register that an arithmetic instruction or a move writes, as far as it could be the
 * stack pointer. */
static unsigned destination_of(const struct x86_instruction *i)
{
	unsigned code = i->code;

	if ((code < 0x38 && code % 8 == 1) || code == 0x89 || code == 0x87 ||
	    ((code == 0x81 || code == 0x83) && (i->reg & 7) != 7))
		return i->direct;
	return (code < 0x38 && code % 8 == 3) || code == 0x8b || code == 0x8d ? i->reg
									      : X86_NO_REGISTER;
}

static bool is_from_stack_pointer(const struct x86_instruction *i)
{
	return (i->code == 0x89 && i->reg == X86_RSP) || (i->code == 0x8b && i->direct == X86_RSP);
}

static void write_stack_pointer(struct state *s, const struct x86_instruction *i)
{
	unsigned source = i->code == 0x89 ? i->reg : i->code == 0x8b ? i->direct : X86_NO_REGISTER;
	bool has_number = i->is_wide && (i->code == 0x81 || i->code == 0x83);

	if (has_number && (i->reg & 7) % 5 == 0) /* add or sub */
		grow(s, i->reg & 7 ? i->immediate : -i->immediate);
	else if (i->code == 0x8d && i->base == X86_RSP)
		grow(s, -i->displacement);
	else if (s->kept.slot ? i->code == 0x8b && i->base == X86_RSP &&
					i->displacement + 1 == s->kept.slot
			      : source + 1 == (unsigned)s->kept.reg)
		set_height(s, s->kept.height);
	else if (source == X86_RBP || (i->code == 0x8d && i->base == X86_RBP))
		set_from_frame(s, i->displacement);
	else
		s->height = UNKNOWN_HEIGHT;
	if (s->height != UNKNOWN_HEIGHT || !has_number || (i->reg & 7) % 5)
		s->kept.slot = 0;
}

static void follow_copies(struct state *s, const struct x86_instruction *i, unsigned destination)
{
	bool is_known = s->height != UNKNOWN_HEIGHT;

	if (is_known && is_from_stack_pointer(i) && destination != X86_NO_REGISTER)
		s->kept = (struct kept_pointer){ s->height, (int32_t)destination + 1, 0 };
	else if (destination + 1 == (unsigned)s->kept.reg || (is_known && is_call(i)))
		s->kept.reg = 0;
	else if (!is_known && i->code == 0x89 && i->reg + 1 == s->kept.reg && i->base == X86_RSP &&
		 i->displacement >= 0 && i->displacement < HIGHEST)
		s->kept.slot = (int32_t)i->displacement + 1;
}

static void execute(struct state *s, const struct x86_instruction *i)
{
	unsigned code = i->code;
	unsigned destination = destination_of(i);

	follow_copies(s, i, destination);
	if (code >> 3 == 0x50 >> 3) {
		grow(s, 8);
		save(s, i->reg, s->height);
	} else if (code == 0x68 || code == 0x6a || code == 0x9c || is_indirect(i, 6)) {
		grow(s, 8);
	} else if (code >> 3 == 0x58 >> 3 || code == 0x8f || code == 0x9d) {
		grow(s, -8);
	} else if (code == 0xc9) { /* leave */
		set_from_frame(s, 8);
	} else if (destination == X86_RSP) {
		write_stack_pointer(s, i);
	} else if (destination == X86_RBP) {
		s->frame = is_from_stack_pointer(i) && s->slots[SAVED_RBP] == s->height ? s->height
											: 0;
	} else if (code == 0x89 && i->is_wide && i->base == X86_RSP) {
		save(s, i->reg, s->height - i->displacement);
	}
}

static void reach(struct flow *f, size_t at, struct state state)
{
	if (at < f->code.len)
		vec_add(&f->pending, { at, state });
}

static bool agree(const struct state *a, const struct state *b)
{
	return a->height == b->height || (a->frame && a->frame == b->frame);
}

/* Whether a call is taken to return to `next`. Calls to other code keep the stack aligned, so where
 * the height is only assumed, such a call may show that it is wrong. */
static bool returns_to(const struct flow *f, size_t next, size_t target, const struct state *state)
{
	struct x86_instruction after;

	if (target != next && target < f->code.len && (f->marks[target] & MAY_RETURN))
		return true;
	return f->ending != ENDS_AT_CALLS && next < f->code.len && !(f->marks[next] & IS_ENTRY) &&
	       decode_at(f, next, &after) && !is_padding(&after) &&
	       (f->is_proved || state->height % 16 == 8 || state->height == UNKNOWN_HEIGHT);
}

/* Queues what may come after an instruction, which leaves this state. */
static void go_on(struct flow *f, size_t next, const struct x86_instruction *i, struct state state)
{
	size_t target = next + (size_t)i->immediate;
	bool is_tail_call = is_branch(i) && target >= f->code.len && !state.height && f->has_called;

	f->has_called |= is_call(i) && state.height % 16 == 8;
	f->is_proved |= is_return(i) || is_tail_call;
	f->may_return |= is_return(i);
	f->is_lost |= is_return(i) && state.height;
	if (is_branch(i))
		reach(f, target, state);
	if (is_call(i) ? returns_to(f, next, target, &state)
		       : !ends_block(i) || (is_indirect(i, 4) && f->ending == PASSES_TABLES))
		reach(f, next, state);
}

/* Notes the state at an instruction, and queues those that may come next. */
static void visit(struct flow *f, size_t at, struct state state)
{
	struct x86_instruction i;

	if (state.height == UNKNOWN_HEIGHT && !state.frame && !state.kept.reg && !state.kept.slot)
		return;
	if (mark_at(f, at) >= FIRST_STATE) {
		f->is_lost |= !agree(&f->states.at[mark_at(f, at) - FIRST_STATE], &state);
		return;
	}
	uint32_t number = set_intern(&f->states, &state);

	f->is_lost |= state.height < 0 || !decode_at(f, at, &i) || f->effort-- < 0 ||
		      number >= MAY_RETURN - FIRST_STATE;
	for (size_t n = 0; !f->is_lost && n < i.length; n++) {
		f->is_lost = mark_at(f, at + n);
		if (!f->is_lost)
			f->marks[*vec_add(&f->marked, at + n)] |=
				(uint16_t)(n ? INSIDE : FIRST_STATE + number);
	}
	if (f->is_lost)
		return;
	execute(&state, &i);
	go_on(f, at + i.length, &i, state);
}

/* Follows all paths from one place, and forgets them again unless they agree. Where a function is
 * not known to begin, a return, code that is known already or a loop back to the start must also
 * bear them out. */
static bool follow(struct flow *f, size_t start, struct state state, enum ending ending)
{
	f->is_lost = f->has_called = f->may_return = false;
	f->is_proved = f->marks[start] & IS_ENTRY;
	f->ending = ending;
	f->marked.len = f->pending.len = 0;
	for (reach(f, start, state); f->pending.len && !f->is_lost;) {
		struct place place = f->pending.at[--f->pending.len];

		f->is_proved |= (f->marks[place.at] & IS_KEPT) ||
				(place.at == start && state.height && f->marked.len);
		f->may_return |= f->marks[place.at] & MAY_RETURN;
		visit(f, place.at, place.state);
	}
	bool is_kept = f->is_proved && !f->is_lost;

	vec_each(at, &f->marked)
		f->marks[*at] = is_kept ? f->marks[*at] | IS_KEPT | (f->may_return ? MAY_RETURN : 0)
					: f->marks[*at] & IS_ENTRY;
	return is_kept;
}

/* For a call, or an instruction that takes an address. Returns 0 for any other. */
static int64_t distance_to_function(const struct x86_instruction *i)
{
	return i->code == 0xe8			       ? i->immediate
	       : i->code == 0x8d && i->base == X86_RIP ? i->displacement
						       : 0;
}

static void mark_entries(const struct idioms *in, uint64_t start, struct flow *f)
{
	const struct symtab *symbols = in->symbols;
	struct x86_instruction i;
	uint64_t address;

	for (size_t at = 0; at < f->code.len; at += MAX(i.length, 1)) {
		size_t distance = decode_at(f, at, &i) ? (size_t)distance_to_function(&i) : 0;

		if (f->code.len - at >= 4 && memcmp(f->code.data + at, "\x55\x48\x89\xe5", 4) == 0)
			f->marks[at] = IS_ENTRY; /* push %rbp; mov %rsp,%rbp */
		if (distance && at + i.length + distance < f->code.len)
			f->marks[at + i.length + distance] = IS_ENTRY;
	}
	if (!image_address(in->b->facts, start, &address))
		return;
	for (size_t n = symtab_count_before(symbols, address);
	     n < symbols->symbols.len && symbols->symbols.at[n].start - address < f->code.len;
	     n++) {
		const struct symbol *symbol = &symbols->symbols.at[n];

		/* A function's cold part begins within its frame. */
		if (symbol->size && !strstr(symtab_name(symbols, symbol), ".cold"))
			f->marks[symbol->start - address] = IS_ENTRY;
	}
}

/* What is left are functions that are called only through pointers, the cases of switches, and
 * loops after calls. */
static void follow_the_rest(struct flow *f)
{
	struct x86_instruction i;
	struct state at_table = { 0 }; /* at the last jump through a register */
	struct state at_call = { 0 };
	bool may_begin = true;

	for (size_t at = 0; at < f->code.len && f->effort > 0;) {
		bool is_code = mark_at(f, at) != INSIDE && decode_at(f, at, &i);

		if (is_code && may_begin && !mark_at(f, at) && !is_padding(&i)) {
			if (!follow(f, at, (struct state){ 0 }, USUAL) &&
			    !follow(f, at, at_table, USUAL) && !follow(f, at, at_call, USUAL))
				follow(f, at, (struct state){ 0 }, PASSES_TABLES);
		}
		if (is_code && mark_at(f, at) && (is_indirect(&i, 4) || is_call(&i)))
			*(is_call(&i) ? &at_call : &at_table) =
				f->states.at[mark_at(f, at) - FIRST_STATE];
		may_begin = !is_code || mark_at(f, at) || ends_block(&i) || is_padding(&i);
		at += is_code ? i.length : 1;
	}
}

static void base_on_kept(struct builder *b, struct kept_pointer kept, struct draft *draft)
{
	static const uint8_t dwarf_numbers[] = { 0, 2, 1,  3,  7,  6,  4,  5,
						 8, 9, 10, 11, 12, 13, 14, 15 };
	scoped(buf_release) struct buf code = { 0 };

	if (!kept.slot) {
		draft->base_register = dwarf_numbers[kept.reg - 1];
		draft->base = kept.height + 8;
		return;
	}
	buf_byte(&code, DW_OP_breg7);
	buf_byte(&code, 0);
	buf_byte(&code, DW_OP_plus_uconst);
	buf_varint(&code, (uint64_t)kept.slot - 1);
	buf_byte(&code, DW_OP_deref);
	buf_byte(&code, DW_OP_plus_uconst);
	buf_varint(&code, (uint64_t)kept.height + 8);
	draft->flags = RULE_BASE_EXPRESSION;
	draft->base = builder_expression(b, cursor_of(&code));
}

static uint32_t rule_of(struct builder *b, const struct state *s)
{
	struct draft draft = draft_at_entry(b->machine, s->frame ?: s->height);

	if (s->frame)
		draft.base_register = b->machine->fp;
	else if (s->height == UNKNOWN_HEIGHT)
		base_on_kept(b, s->kept, &draft);
	for (size_t n = 0; n < SAVED; n++) {
		/* A slot below the stack pointer is not in the copy. */
		if (s->slots[n])
			draft_save(&draft, saved_registers[n][1],
				   s->slots[n] <= s->height ? SAVE_AT_OFFSET : SAVE_UNDEFINED,
				   -8 - s->slots[n]);
	}
	return builder_rule(b, &draft);
}

void x86_flow_compile(const struct idioms *in, uint64_t start, uint64_t end)
{
	if (end - start > LARGEST)
		return;
	struct flow f = { .code = cursor_over(in->file.data + start, end - start),
			  .marks = ecalloc(end - start, sizeof(*f.marks)),
			  .effort = EFFORT_PER_BYTE * (int64_t)(end - start) };

	mark_entries(in, start, &f);
	for (size_t at = 0; at < f.code.len; at++) {
		/* A call that does not return may have led into the next function. */
		if (f.marks[at] == IS_ENTRY && !follow(&f, at, (struct state){ 0 }, USUAL))
			follow(&f, at, (struct state){ 0 }, ENDS_AT_CALLS);
	}
	follow_the_rest(&f);
	for (size_t at = 0, next; at < f.code.len; at = next) {
		unsigned mark = mark_at(&f, at);

		for (next = at + 1; next < f.code.len &&
				    (mark_at(&f, next) == mark || mark_at(&f, next) == INSIDE);)
			next++;
		if (mark >= FIRST_STATE)
			builder_cover(in->b, start + at, start + next,
				      rule_of(in->b, &f.states.at[mark - FIRST_STATE]));
	}
	free(f.marks);
	set_release(&f.states);
	vec_release(&f.pending);
	vec_release(&f.marked);
}
