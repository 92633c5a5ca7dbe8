#include "daemon/unwind/unwinder.h"

#include "daemon/unwind/expression.h"
#include "events/record/payload.h"

/* What a hostile table may cost one sample. A signal's frame takes some 70 bytes of expressions. */
#define MAX_EXPRESSION_BYTES 4096
#define MAX_SIGNALS 16
#define PREFETCHED 2048
#define X86_RESULT 0 /* rax */
#define GO_ON ((enum stack_end)(STACK_PENDING + 1))

struct walk {
	const struct user_stack *stack;
	const struct machine *machine;
	struct registers registers;
	bool interrupted; /* the frame stands at any instruction, not after a call */
	bool spliced;	  /* the rest comes from `chain` */
	bool is_stopped;  /* the frame is a goroutine's that has stopped */
	bool is_hidden;	  /* the frame is no caller, but only a goroutine's mark of where it stopped
			   */
	bool has_left_goroutine;
	struct cursor chain;
	size_t expression_bytes, signals, stretch;
	uint64_t address; /* of the last frame's code */
	uint64_t fetched; /* how much of the copy has been prefetched */
};

/* x86-64's return address, above one word. */
static const struct rule trampoline = {
	RULE_COMPUTED,
	0,
	7,
	16,
	16,
	1,
	(const uint8_t[]){ 16 | SAVE_AT_OFFSET << 6, 0xf0, 0xff, 0xff }
};

/* Returns NULL if no table covers the code. */
static const struct cached_rule *look_up(struct rule_cache *cache, const struct walk *w,
					 const struct code *code)
{
	uint64_t offset = code->offset + code->shift;

	return code->table && code->table->machine == w->machine && offset <= UINT32_MAX
		       ? rule_cache_find(cache, code->table, (uint32_t)offset, !w->interrupted)
		       : NULL;
}

static struct rule whole_rule(const struct walk *w, const struct code *code,
			      const struct cached_rule *cached)
{
	const struct unwind_table *table = code->table;

	if (!cached)
		return (struct rule){ .kind = code->has_frame_pointers ? RULE_FRAME_POINTER
								       : RULE_NONE };
	struct rule rule = unwind_table_rule(
		table, cached->is_plain ? unwind_table_find(table, code->offset + code->shift)
					: cached->value);

	if ((rule.kind == RULE_NONE && code->has_frame_pointers) ||
	    (!w->is_stopped &&
	     (rule.flags & (w->interrupted ? RULE_STOPPED_ONLY : RULE_LEAF_ONLY))))
		rule.kind = RULE_FRAME_POINTER;
	return rule;
}

static bool find_save(const struct rule *rule, unsigned reg, struct save *out)
{
	for (size_t i = 0; i < rule->save_count; i++) {
		*out = rule_save(rule, i);
		if (out->reg == reg)
			return out->kind == SAVE_AT_OFFSET;
	}
	return false;
}

/* Whether the frame pointer leads to this function's own record of its caller. If so, `base` is
 * the frame's base less the frame pointer. */
static bool keeps_frame_pointer(const struct walk *w, const struct rule *rule, int64_t *base)
{
	const struct machine *machine = w->machine;
	struct save fp;
	struct save link;

	if (rule->flags & (RULE_BASE_EXPRESSION | RULE_SIGNAL) ||
	    !find_save(rule, machine->fp, &fp) || !find_save(rule, machine->link, &link) ||
	    link.value != fp.value + machine->word)
		return false;
	*base = -(int64_t)fp.value;
	if (rule->base_register == machine->fp)
		return rule->base == *base;
	/* On arm64, rules use the stack pointer even in a function that keeps a frame pointer. */
	return machine == &machine_arm64 && !w->interrupted;
}

static enum stack_end step_along_chain(struct walk *w)
{
	if (!cursor_left(&w->chain))
		return STACK_BEYOND_COPY;
	register_set(&w->registers, w->machine->pc, cursor_u64(&w->chain));
	w->spliced = true;
	w->interrupted = false;
	return GO_ON;
}

/* The kernel followed frame pointers from the sampled registers, also beyond the copy. We follow
 * them within it. If both agree so far, and the first record beyond is this frame's own, then the
 * kernel's next address is this frame's caller. */
static enum stack_end splice(struct walk *w)
{
	const struct stack_copy *copy = &w->stack->copy;
	uint64_t mask = w->machine->address_mask;
	uint64_t ours;
	uint64_t record;
	uint64_t next;
	uint64_t link;

	w->chain = w->stack->chain;
	cursor_u64(&w->chain);
	if (!register_get(&w->registers, w->machine->fp, &ours) ||
	    !register_get(&w->stack->registers, w->machine->fp, &record))
		return STACK_BEYOND_COPY;
	for (; record != ours; record = next) {
		if (!stack_read(copy, record, &next) ||
		    !stack_read(copy, record + w->machine->word, &link) ||
		    !cursor_left(&w->chain) || ((cursor_u64(&w->chain) ^ link) & mask))
			return STACK_BEYOND_COPY;
	}
	return step_along_chain(w);
}

/* Whether a frame record is in a piece that is not the stack pointer's. */
static bool is_on_other_stack(const struct walk *w, uint64_t record, uint64_t sp)
{
	struct cursor piece = stack_piece_at(&w->stack->copy, record);

	return piece.len && sp - record >= piece.len;
}

static enum stack_end step_by_frame_pointer(struct walk *w)
{
	const struct machine *machine = w->machine;
	const struct stack_copy *copy = &w->stack->copy;
	uint64_t record;
	uint64_t sp = 0;
	uint64_t next;
	uint64_t link;

	if (!register_get(&w->registers, machine->fp, &record) || !record || record % machine->word)
		return STACK_BAD_FRAME;
	if (!stack_read(copy, record, &next) || !stack_read(copy, record + machine->word, &link))
		return splice(w);
	register_get(&w->registers, machine->sp, &sp);
	if (next == record || (record + (machine == &machine_arm64 ? machine->word : 0) < sp &&
			       !is_on_other_stack(w, record, sp)))
		return STACK_BAD_FRAME;
	w->registers.known = 0;
	register_set(&w->registers, machine->fp, next);
	register_set(&w->registers, machine->pc, link);
	/* On arm64, the record may lie anywhere in its frame. */
	if (machine != &machine_arm64)
		register_set(&w->registers, machine->sp, record + UINT64_C(2) * machine->word);
	w->interrupted = w->is_stopped = false;
	return GO_ON;
}

static enum stack_end step_to_goroutine(struct walk *w, enum rule_kind kind)
{
	const struct machine *machine = w->machine;
	const struct stack_copy *copy = &w->stack->copy;
	struct cursor bytes = stack_piece_at(copy, GOROUTINE_PLACE);
	struct goroutine_place place = { 0 };
	uint64_t record = 0;

	register_get(&w->registers, machine->fp, &record);
	/* The runtime also calls these functions when it is on the thread's stack already. */
	bool has_stayed = kind != RULE_GO_GROWS && record - copy->start < copy->bytes.len;

	cursor_copy(&bytes, &place, sizeof(place));
	w->has_left_goroutine |= !bytes.overrun && !place.sp;
	if (bytes.overrun || has_stayed || w->has_left_goroutine) {
		if (kind == RULE_GO_SWITCHES)
			return w->spliced ? step_along_chain(w) : step_by_frame_pointer(w);
		return kind == RULE_GO_GROWS && w->has_left_goroutine ? STACK_WHOLE
								      : STACK_BEYOND_COPY;
	}
	w->registers.known = 0;
	register_set(&w->registers, machine->link, place.link);
	register_set(&w->registers, machine->pc, place.pc);
	register_set(&w->registers, machine->sp, place.sp);
	w->interrupted = w->is_stopped = w->has_left_goroutine = true;
	w->is_hidden = kind != RULE_GO_GROWS;
	w->spliced = false;
	return GO_ON;
}

static enum stack_end begin_next_stretch(struct walk *w)
{
	const struct stack_copy *copy = &w->stack->copy;

	if (w->stretch == w->stack->stretch_count)
		return STACK_NO_RULE;
	uint64_t record = copy->start + w->stack->stretches[w->stretch++];
	uint64_t next;
	uint64_t link;

	if (!stack_read(copy, record, &next) || !stack_read(copy, record + 8, &link))
		return STACK_BEYOND_COPY;
	w->registers.known = 0;
	register_set(&w->registers, w->machine->fp, next);
	register_set(&w->registers, w->machine->pc, link);
	register_set(&w->registers, w->machine->sp, record + 16);
	w->interrupted = w->spliced = false;
	return GO_ON;
}

static enum evaluation evaluate(struct walk *w, const struct unwind_table *table, int32_t position,
				uint64_t *value)
{
	struct cursor code = unwind_table_expression(table, position);

	w->expression_bytes += code.len;
	if (w->expression_bytes > MAX_EXPRESSION_BYTES)
		return NOT_EVALUATED;
	return expression_evaluate(code, &w->registers, &w->stack->copy, value);
}

static enum evaluation find_base(struct walk *w, const struct unwind_table *table,
				 const struct rule *rule, uint64_t *base)
{
	int64_t offset = rule->base;

	*base = 0;
	if (rule->flags & RULE_BASE_EXPRESSION)
		return evaluate(w, table, rule->base, base);
	if (!register_get(&w->registers, rule->base_register, base) &&
	    !(keeps_frame_pointer(w, rule, &offset) &&
	      register_get(&w->registers, w->machine->fp, base)))
		return NOT_EVALUATED;
	*base += (uint64_t)offset;
	return EVALUATED;
}

/* Compilers do not say when an epilogue has popped a register. Its save slot then lies below the
 * stack pointer; or above the frame, if the rule finds the slot through the register itself. */
static bool is_popped(const struct walk *w, const struct rule *rule, struct save save,
		      uint64_t base, uint64_t slot)
{
	if (!w->interrupted || save.reg == w->machine->link)
		return false;
	return w->stack->copy.start - slot - 1 < 128 ||
	       (save.kind == SAVE_AT_EXPRESSION && !(rule->flags & RULE_SIGNAL) && slot >= base);
}

static enum evaluation restore(struct walk *w, const struct unwind_table *table,
			       const struct rule *rule, struct save save, uint64_t base,
			       uint64_t *value)
{
	const struct stack_copy *copy = &w->stack->copy;
	enum evaluation outcome = EVALUATED;

	*value = base;
	if (save.kind == SAVE_AT_OFFSET || save.kind == SAVE_IS_OFFSET)
		*value += (uint64_t)(int64_t)save.value;
	else if (save.kind == SAVE_AT_EXPRESSION || save.kind == SAVE_IS_EXPRESSION)
		outcome = evaluate(w, table, save.value, value);
	else if (save.kind != SAVE_IN_REGISTER ||
		 !register_get(&w->registers, (uint32_t)save.value, value))
		return NOT_EVALUATED;
	if (outcome != EVALUATED ||
	    (save.kind != SAVE_AT_OFFSET && save.kind != SAVE_AT_EXPRESSION))
		return outcome;
	if (is_popped(w, rule, save, base, *value))
		return register_get(&w->registers, save.reg, value) ? EVALUATED : NOT_EVALUATED;
	return stack_read(copy, *value, value) ? EVALUATED : BEYOND_COPY;
}

static enum stack_end fall_short(struct walk *w, const struct rule *rule, enum evaluation why)
{
	int64_t unused;

	if (why != BEYOND_COPY)
		return STACK_BAD_FRAME;
	return keeps_frame_pointer(w, rule, &unused) ? splice(w) : STACK_BEYOND_COPY;
}

static enum stack_end step_by_rule(struct walk *w, const struct unwind_table *table,
				   const struct rule *rule)
{
	const struct machine *machine = w->machine;
	struct registers *registers = &w->registers;
	uint64_t values[MAX_REGISTERS];
	uint64_t saved = 0;
	uint64_t found = 0;
	uint64_t base;
	uint64_t link = 0;
	uint64_t sp = 0;
	enum evaluation outcome = find_base(w, table, rule, &base);

	if (outcome != EVALUATED)
		return fall_short(w, rule, outcome);
	outcome = register_get(registers, rule->link, &link) ? EVALUATED : NOT_EVALUATED;
	for (size_t i = 0; i < rule->save_count; i++) {
		struct save save = rule_save(rule, i);

		if (save.reg >= MAX_REGISTERS)
			continue;
		enum evaluation restored = restore(w, table, rule, save, base, &values[save.reg]);

		saved |= UINT64_C(1) << save.reg;
		found |= (uint64_t)(restored == EVALUATED) << save.reg;
		if (save.reg == rule->link) {
			outcome = restored;
			link = values[save.reg];
		}
	}
	if (outcome != EVALUATED)
		return fall_short(w, rule, outcome);
	register_get(registers, machine->sp, &sp);
	if (!(rule->flags & RULE_SIGNAL)) {
		if (base < sp + !w->interrupted)
			return STACK_BAD_FRAME;
		found &= machine->preserved | UINT64_C(1) << machine->sp;
	} else if (++w->signals > MAX_SIGNALS) {
		return STACK_BAD_FRAME;
	}
	/* A caller whose base is in a scratch register relies on its helper leaving that alone. */
	uint64_t kept = w->interrupted ? ~(UINT64_C(1) << machine->link) : machine->preserved;

	registers->known &= kept & ~saved;
	register_set(registers, machine->sp, base);
	for (; found; found &= found - 1) {
		unsigned reg = (unsigned)__builtin_ctzll(found);

		register_set(registers, reg, values[reg]);
	}
	register_set(registers, machine->pc, link);
	w->interrupted = rule->flags & RULE_SIGNAL;
	return GO_ON;
}

static enum stack_end step(struct walk *w, const struct unwind_table *table,
			   const struct rule *rule)
{
	int64_t unused;

	if (rule->kind == RULE_OUTERMOST)
		return STACK_WHOLE;
	w->has_left_goroutine |= rule->flags & RULE_CHANGES_GOROUTINE;
	if (rule->kind >= RULE_GO_GROWS && rule->kind <= RULE_GO_SWITCHES_FRAMELESS)
		return step_to_goroutine(w, rule->kind);
	if (rule->kind == RULE_FRAME_POINTER)
		return w->spliced ? step_along_chain(w) : step_by_frame_pointer(w);
	if (rule->kind == RULE_AFTER_CLONE && w->interrupted && !w->registers.values[X86_RESULT])
		return STACK_WHOLE;
	if (rule->kind != RULE_COMPUTED && rule->kind != RULE_AFTER_CLONE)
		return STACK_NO_RULE;
	if (w->spliced)
		return keeps_frame_pointer(w, rule, &unused) ? step_along_chain(w)
							     : STACK_BEYOND_COPY;
	bool has_called = !w->interrupted;
	enum stack_end end = step_by_rule(w, table, rule);

	/* A return address of 0 is how the first frame of a coroutine or a thread may say that it
	 * has no caller. */
	return end == GO_ON && has_called && !w->registers.values[w->machine->pc] && !w->spliced &&
			       !w->interrupted
		       ? STACK_WHOLE
		       : end;
}

/* Such a frame has no record of its own, and returns to the file that it called. */
static bool is_frameless_trampoline(const struct walk *w, const struct code_map *map,
				    const void *callee)
{
	const uint64_t *values = w->registers.values;
	uint64_t sp = values[w->machine->sp];
	uint64_t link;

	return w->machine == &machine_x86_64 && !w->interrupted && !w->spliced &&
	       values[w->machine->fp] != sp && stack_read(&w->stack->copy, sp + 8, &link) &&
	       map->find(map->context, callee, link).region == callee;
}

/* A short cut for step_by_rule(), with the same result. Returns false, and changes nothing, unless
 * the frame is a caller's and all that its rule reads lies in the copy. */
static bool step_plainly(struct walk *w, const struct cached_rule *rule)
{
	const struct machine *machine = w->machine;
	const struct stack_copy *copy = &w->stack->copy;
	const uint32_t mask = (1U << PLAIN_SLOT_BITS) - 1;
	struct registers *registers = &w->registers;
	uint64_t base;
	uint64_t sp;

	if (w->interrupted || w->spliced || !register_get(registers, machine->sp, &sp) ||
	    !register_get(registers, rule->uses_frame_pointer ? machine->fp : machine->sp, &base))
		return false;
	base += rule->value;
	uint64_t words = (base - copy->start) / sizeof(base);

	if (base <= sp || base - copy->start > copy->bytes.len || !words)
		return false;
	for (uint32_t slots = words > mask ? 0 : rule->slots; slots; slots >>= PLAIN_SLOT_BITS) {
		if ((slots & mask) > words)
			return false;
	}
	const uint8_t *top = copy->bytes.data + (base - copy->start);
	const uint8_t *reg = plain_registers;
	uint64_t value;

	registers->known &= machine->preserved;
	for (uint32_t slots = rule->slots; slots; slots >>= PLAIN_SLOT_BITS, reg++) {
		if (!(slots & mask))
			continue;
		memcpy(&value, top - (slots & mask) * sizeof(value), sizeof(value));
		register_set(registers, *reg, value);
	}
	memcpy(&value, top - sizeof(value), sizeof(value));
	register_set(registers, machine->sp, base);
	register_set(registers, machine->pc, value);
	return true;
}

/* Another CPU wrote the copy, and each frame's place is known only from the frame before. */
static void fetch_ahead(struct walk *w, uint64_t height)
{
	const struct cursor *bytes = &w->stack->copy.bytes;
	uint64_t end = MIN(height + PREFETCHED, bytes->len);

	for (w->fetched = MAX(w->fetched, height); w->fetched < end; w->fetched += 64)
		__builtin_prefetch(bytes->data + w->fetched, 0, 0);
}

/* Moves `code` from the last frame's address to this one's. */
static void find_code(const struct code_map *map, struct walk *w, struct code *code)
{
	uint64_t address =
		(w->registers.values[w->machine->pc] & w->machine->address_mask) - !w->interrupted;
	uint64_t offset = code->offset + (address - w->address);

	if (offset - code->first_offset < code->end_offset - code->first_offset)
		code->offset = offset;
	else
		*code = map->find(map->context, code->region, address);
	w->address = address;
}

/* Notes the frame, and goes on to its caller. */
static enum stack_end leave_frame(struct walk *w, const struct code_map *map,
				  const struct code *code, const void *callee,
				  const struct cached_rule *cached, struct stack_frame *frame)
{
	const struct user_stack *stack = w->stack;
	bool begins_stretch = code->has_frame_pointers && stack->has_stretches;

	if (cached && cached->is_plain && !begins_stretch && !code->is_pending &&
	    step_plainly(w, cached))
		return w->registers.values[w->machine->pc] ? GO_ON : STACK_WHOLE;
	struct rule rule = whole_rule(w, code, cached);

	if (rule.kind == RULE_FRAME_POINTER && code->may_be_trampoline &&
	    is_frameless_trampoline(w, map, callee))
		rule = trampoline;
	frame->offset += !w->interrupted && (rule.flags & RULE_TRAMPOLINE);
	if (rule.kind == RULE_FRAME_POINTER)
		frame->record = (uint32_t)(w->registers.values[w->machine->fp] - stack->copy.start);
	if (begins_stretch)
		return begin_next_stretch(w);
	return code->is_pending ? STACK_PENDING : step(w, code->table, &rule);
}

enum stack_end unwind(const struct code_map *map, const struct user_stack *stack,
		      struct rule_cache *cache, struct stack_frames *out)
{
	struct walk w = { .stack = stack,
			  .machine = stack->copy.machine,
			  .registers = stack->registers,
			  .interrupted = true };
	enum stack_end end = GO_ON;
	struct code code = { 0 };

	for (out->depth = 0; end == GO_ON;) {
		uint32_t height = w.spliced ? UINT32_MAX
					    : (uint32_t)MIN(w.registers.values[w.machine->sp] -
								    stack->copy.start,
							    UINT32_MAX);
		const void *callee = code.region;

		fetch_ahead(&w, height);
		find_code(map, &w, &code);
		if (!code.region)
			return STACK_BAD_FRAME;
		if (out->depth == DEEPEST_STACK)
			return STACK_TOO_DEEP;
		struct stack_frame *frame = &out->at[out->depth];

		*frame = (struct stack_frame){ code.region, code.offset, height, NO_RECORD };
		out->depth += !w.is_hidden || code.is_pending;
		w.is_hidden = false;
		end = leave_frame(&w, map, &code, callee, look_up(cache, &w, &code), frame);
	}
	return end;
}
