#include "libimage/unwind/idioms.h"

#include "libbase/text/text.h"
#include "libimage/unwind/number.h"

#define LONGEST_ENTRY 96
#define LONGEST_TRAMPOLINE 128
#define STUB_SIZE 16
/* Code with less than one prologue per this many bytes is assumed to have no frame pointers. A
 * large stretch needs fewer, as it may be an interpreter whose handlers share one frame. */
#define PROLOGUE_EVERY 512
#define PROLOGUE_IN_LARGE_EVERY 4096
#define LARGE (256 << 10)
#define LONGEST_PROLOGUE 48

#define BYTES(text) cursor_over(text, sizeof(text) - 1)

static bool is_at(const struct idioms *in, uint64_t offset, struct cursor bytes)
{
	return offset <= in->file.len && bytes.len <= in->file.len - offset &&
	       memcmp(in->file.data + offset, bytes.data, bytes.len) == 0;
}

/* Advances `*at` to the next occurrence before `end`. */
static bool find(const struct idioms *in, uint64_t *at, uint64_t end, struct cursor bytes)
{
	const uint8_t *found =
		*at < end ? memmem(in->file.data + *at, end - *at, bytes.data, bytes.len) : NULL;

	*at = found ? (uint64_t)(found - in->file.data) : end;
	return found != NULL;
}

static uint32_t at_entry(struct builder *b, int64_t pushed)
{
	struct draft draft = draft_at_entry(b->machine, pushed);

	return builder_rule(b, &draft);
}

void idioms_linkage(const struct idioms *in, uint64_t start, uint64_t end)
{
	struct builder *b = in->b;
	bool is_x86 = b->machine != &machine_arm64;

	builder_cover(b, start, end, at_entry(b, 0));
	for (uint64_t stub = start; stub < MIN(end, in->file.len); stub += STUB_SIZE) {
		uint64_t push = stub + (is_at(in, stub, BYTES("\xf3\x0f\x1e")) ? 4 : 6);

		/* A retpoline puts its target in the place of its own return address. */
		if (is_x86 && is_at(in, stub, BYTES("\x4c\x89\x1c\x24\xc3")))
			builder_row(b, stub + 4, at_entry(b, b->machine->word));
		if (is_x86 && is_at(in, push, BYTES("\x68")))
			builder_row(b, push + 5, at_entry(b, b->machine->word));
		/* The first stub calls the resolver, with more on the stack. */
		if (is_x86 ? is_at(in, stub, BYTES("\xff\x35")) ||
				     is_at(in, stub, BYTES("\xff\xb3")) ||
				     is_at(in, stub + 4, BYTES("\x41\x53"))
			   : is_at(in, stub, BYTES("\xf0\x7b\xbf\xa9")) ||
				     is_at(in, stub + 4, BYTES("\xf0\x7b\xbf\xa9"))) {
			builder_row(b, stub, 0);
			stub += is_x86 && !is_at(in, stub + 4, BYTES("\x41\x53")) ? 0 : STUB_SIZE;
		}
		builder_row(b, stub + STUB_SIZE, at_entry(b, 0));
	}
}

void idioms_entry(const struct idioms *in, uint64_t offset)
{
	const struct span *next = builder_next(in->b, offset);

	builder_cover(in->b, offset, MIN(offset + LONGEST_ENTRY, next ? next->start : UINT64_MAX),
		      builder_simple_rule(in->b, RULE_OUTERMOST, 0));
}

void idioms_coroutines(const struct idioms *in)
{
	struct builder *b = in->b;
	uint32_t rule = builder_simple_rule(b, RULE_OUTERMOST, RULE_TRAMPOLINE);

	for (size_t i = 0; i < b->settled; i++) {
		struct span span = b->spans.at[i];

		/* mov %rbx,%rsp; mov (%rsp),%rdi */
		if (span.end - span.start > LONGEST_TRAMPOLINE ||
		    !is_at(in, span.start, BYTES("\x48\x89\xdc\x48\x8b\x3c\x24")))
			continue;
		if (i && b->spans.at[i - 1].end == span.start)
			b->spans.at[i - 1].end--;
		for (uint32_t row = span.first_row; row < span.end_row; row++)
			b->rows.at[row].rule = builder_simple_rule(b, RULE_OUTERMOST, 0);
		builder_cover(b, span.start - 1, span.start, rule);
	}
}

/* The kernel has put the interrupted registers on the stack. */
static uint32_t signal_rule(struct builder *b)
{
	/* The order of x86-64's signal context, which starts 40 bytes in. */
	static const uint8_t order[] = { 8, 9, 10, 11, 12, 13, 14, 15, 5, 4, 6, 3, 1, 0, 2, 7, 16 };
	const struct machine *machine = b->machine;
	struct draft draft = { .kind = RULE_COMPUTED,
			       .flags = RULE_SIGNAL | RULE_TRAMPOLINE,
			       .base_register = machine->sp,
			       .link = machine->pc };

	for (int64_t i = 0; i < machine->registers; i++) {
		if (machine == &machine_x86_64)
			draft_save(&draft, order[i], SAVE_AT_OFFSET, 40 + 8 * i);
		else /* after a siginfo of 128 bytes, and 184 of the ucontext */
			draft_save(&draft, (uint64_t)i, SAVE_AT_OFFSET, 312 + 8 * i);
	}
	return builder_rule(b, &draft);
}

static bool is_named(const struct idioms *in, uint64_t offset, const char *name)
{
	uint64_t address;
	const struct symbol *symbol = image_address(in->b->facts, offset, &address)
					      ? symtab_find(in->symbols, address)
					      : NULL;
	const char *rest = symbol ? text_after(symtab_name(in->symbols, symbol), name) : NULL;

	return rest && symbol->start == address && *rest < ' ';
}

/* exit(main(...)) and pthread_exit(start(...)), called through a pointer. */
static void find_last_calls(const struct idioms *in, uint64_t start, uint64_t end,
			    struct cursor move_and_call, const char *callee)
{
	for (uint64_t at = start + 2; find(in, &at, end, move_and_call); at++) {
		struct cursor c = cursor_from(in->file, at + move_and_call.len);
		uint64_t distance = cursor_number(&c, 4, true);

		if (is_at(in, at - 2, BYTES("\xff")) && is_named(in, c.at + distance, callee))
			builder_cover(in->b, at - 2, c.at,
				      builder_simple_rule(in->b, RULE_OUTERMOST, 0));
	}
}

static uint64_t count_of(const struct idioms *in, uint64_t start, uint64_t end, struct cursor bytes)
{
	uint64_t count = 0;

	for (uint64_t at = start; find(in, &at, end, bytes); at++)
		count++;
	return count;
}

static struct cursor sets_up_frame(const struct machine *machine)
{
	return machine == &machine_arm64  ? BYTES("\xfd\x03\x00\x91") /* mov x29, sp */
	       : machine == &machine_i386 ? BYTES("\x55\x89\xe5")     /* push %ebp; mov %esp,%ebp */
					  : BYTES("\x55\x48\x89\xe5");
}

static bool sets_frame_pointers(const struct idioms *in, uint64_t start, uint64_t end)
{
	uint64_t prologues = count_of(in, start, end, sets_up_frame(in->b->machine));

	if (prologues * (end - start >= LARGE ? PROLOGUE_IN_LARGE_EVERY : PROLOGUE_EVERY) <
	    end - start)
		return false;
	/* Code without frame pointers keeps arguments and results in %rbp. */
	return in->b->machine != &machine_x86_64 ||
	       prologues / 20 >= count_of(in, start, end, BYTES("\x48\x89\xfd")) +
					 count_of(in, start, end, BYTES("\x48\x89\xf5")) +
					 count_of(in, start, end, BYTES("\x48\x89\xc5"));
}

/* The compiler may put other instructions between the push and the move. */
static bool has_prologue(const struct idioms *in, uint64_t start, uint64_t end)
{
	struct cursor move = sets_up_frame(in->b->machine);

	end = MIN(end, start + LONGEST_PROLOGUE);
	if (in->b->machine != &machine_arm64) {
		move = cursor_over(move.data + 1, move.len - 1);
		find(in, &start, end, BYTES("\x55"));
	}
	return find(in, &start, end, move);
}

static void fill_gap(const struct idioms *in, uint64_t start, uint64_t end)
{
	struct builder *b = in->b;
	bool is_x86_64 = b->machine == &machine_x86_64;
	struct cursor sigreturn = is_x86_64 ? BYTES("\x48\xc7\xc0\x0f\x00\x00\x00\x0f\x05")
					    : BYTES("\x68\x11\x80\xd2\x01\x00\x00\xd4");

	for (uint64_t at = start; b->machine->word == 8 && find(in, &at, end, sigreturn); at++)
		builder_cover(b, at - 1, at + sigreturn.len + 1, signal_rule(b));
	if (!is_x86_64)
		return;
	/* glibc ends clone()'s entry before its system call: syscall; test %rax,%rax */
	if (is_at(in, start, BYTES("\x0f\x05\x48\x85\xc0"))) {
		struct draft after_clone = draft_at_entry(b->machine, 0);

		after_clone.kind = RULE_AFTER_CLONE;
		builder_cover(b, start, end, builder_rule(b, &after_clone));
	}
	/* musl's new thread: xor %ebp,%ebp; pop %rdi; call *%r9 */
	for (uint64_t at = start; find(in, &at, end, BYTES("\x31\xed\x5f\x41\xff\xd1")); at++)
		builder_cover(b, at, at + 6, builder_simple_rule(b, RULE_OUTERMOST, 0));
	find_last_calls(in, start, end, BYTES("\x89\xc7\xe8"), "exit");
	find_last_calls(in, start, end, BYTES("\x48\x89\xc7\xe8"), "pthread_exit");
	find_last_calls(in, start, end, BYTES("\x48\x63\xf8\xe8"), "pthread_exit");
}

/* Such a gap may be an interpreter, whose handlers jump to each other within one frame. */
static void take_large_gap(const struct idioms *in, uint64_t start, uint64_t end)
{
	if (end - start >= LARGE && sets_frame_pointers(in, start, end))
		builder_cover(in->b, start, end, builder_simple_rule(in->b, RULE_FRAME_POINTER, 0));
}

static void follow_frame_pointers(const struct idioms *in, uint64_t start, uint64_t end)
{
	uint32_t rule = builder_simple_rule(in->b, RULE_FRAME_POINTER, 0);
	bool has_symbols = false;
	uint64_t address;

	if (!image_address(in->b->facts, start, &address))
		return;
	for (size_t i = symtab_count_before(in->symbols, address); i < in->symbols->symbols.len;
	     i++) {
		const struct symbol *symbol = &in->symbols->symbols.at[i];

		if (symbol->start - address >= end - start)
			break;
		uint64_t at = start + (symbol->start - address);
		uint64_t stop = MIN(at + symbol->size, end);

		has_symbols = true;
		if (has_prologue(in, at, stop))
			builder_cover(in->b, at, stop, rule);
	}
	if (!has_symbols && sets_frame_pointers(in, start, end))
		builder_cover(in->b, start, end, rule);
}

/* Gaps that may be only padding are skipped, so that most of the file's pages are never read. */
static void each_gap(const struct idioms *in, uint64_t start, uint64_t end, gap_step *step)
{
	struct builder *b = in->b;
	const struct span *first = builder_next(b, start);

	for (size_t i = first ? (size_t)(first - b->spans.at) : b->settled; start < end; i++) {
		struct span next =
			i < b->settled ? b->spans.at[i] : (struct span){ end, end, 0, 0 };
		uint64_t stop = MIN(next.start, end);

		if (stop >= start + STUB_SIZE || (stop > start && stop % STUB_SIZE))
			step(in, start, stop);
		start = next.end;
	}
	builder_settle(b);
}

void idioms_gaps(const struct idioms *in, uint64_t start, uint64_t end, gap_step *derive)
{
	end = MIN(end, in->file.len);
	each_gap(in, start, end, fill_gap);
	each_gap(in, start, end, take_large_gap);
	if (derive)
		each_gap(in, start, end, derive);
	each_gap(in, start, end, follow_frame_pointers);
}
