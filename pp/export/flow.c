#include "pp/export/flow.h"

#include "libbase/intmap.h"
#include "libbase/sort.h"
#include "libbase/text/text.h"
#include "libdb/format/tables.h"
#include "libimage/image.h"

enum transfer {
	GOES_ON,
	MAY_JUMP,
	JUMPS,
	CALLS,
	RETURNS,
};

struct step {
	uint64_t address;
	enum transfer transfer;
	bool starts_block;
	size_t exits_before;   /* earlier instructions that never go on to the next */
	uint64_t starts, ends; /* of stretches */
	uint64_t returns;      /* taken branches to here, other than the function's own jumps */
};

struct steps {
	struct step *at;
	size_t len, cap;
};

/* Knows the mnemonics of x86 and arm64, the machines that have branch records and BOLT. */
static enum transfer transfer_of(const char *text)
{
	static const char *const prefixes[] = { "notrack ", "bnd ",   "repz ", "addr32 ",
						"data16 ",  "rex.W ", "cs ",   "ds " };
	static const struct {
		const char *start;
		enum transfer transfer;
	} mnemonics[] = { { "jmp", JUMPS },	 { "j", MAY_JUMP },    { "loop", MAY_JUMP },
			  { "call", CALLS },	 { "ret", RETURNS },   { "b ", JUMPS },
			  { "br ", JUMPS },	 { "b.", MAY_JUMP },   { "cbz ", MAY_JUMP },
			  { "cbnz ", MAY_JUMP }, { "tbz ", MAY_JUMP }, { "tbnz ", MAY_JUMP },
			  { "bl ", CALLS },	 { "blr", CALLS } };

	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++) {
		if (text_after(text, prefixes[i]))
			return transfer_of(text_after(text, prefixes[i]));
	}
	struct shown mnemonic = show_format("%.*s ", (int)strcspn(text, " \t"), text);

	for (size_t i = 0; i < ARRAY_LEN(mnemonics); i++) {
		if (text_after(mnemonic.text, mnemonics[i].start))
			return mnemonics[i].transfer;
	}
	return GOES_ON;
}

/* A direct jump ends with "0xADDRESS <NAME>". Returns 0 for any other. */
static uint64_t target_of(const char *text)
{
	const char *at = strstr(text, " <");

	while (at && at > text && !strchr(" \t", at[-1]))
		at--;
	return at ? strtoull(at, NULL, 16) : 0;
}

static struct step *step_at(const struct steps *steps, uint64_t address)
{
	size_t at = FIRST_WHERE(i, steps->len, steps->at[i].address >= address);

	return at < steps->len && steps->at[at].address == address ? &steps->at[at] : NULL;
}

static struct error *read_steps(struct worker *worker, const struct symbol *function,
				struct steps *out)
{
	scoped(instructions_release) struct instructions code = { 0 };
	size_t exits = 0;

	TRY(image_disassemble(worker, function->start, function->size, SYNTAX_OWN, &code));
	vec_each(each, &code) {
		enum transfer transfer = transfer_of(each->text);

		vec_add(out, { each->address, transfer, .exits_before = exits });
		exits += transfer > MAY_JUMP;
	}
	for (size_t i = 0; i < out->len; i++) {
		bool is_jump = out->at[i].transfer == MAY_JUMP || out->at[i].transfer == JUMPS;
		struct step *target = is_jump ? step_at(out, target_of(code.at[i].text)) : NULL;

		if (target)
			target->starts_block = true;
	}
	return NULL;
}

/* The edges that end in a function. */
#define each_edge(edge, edges, function)                                                   \
	for (const struct heat_edge *edge =                                                \
		     (edges)->at +                                                         \
		     FIRST_WHERE(i, (edges)->len, (edges)->at[i].to >= (function)->start); \
	     edge < (edges)->at + (edges)->len && symbol_covers(function, edge->to); edge++)

static void count_function(const struct symbol *function, const struct heat_edges *stretches,
			   const struct steps *steps, struct heat *heat)
{
	uint64_t running = 0;

	each_edge(edge, &heat->taken, function)
	{
		const struct step *from = step_at(steps, edge->from);
		struct step *to = step_at(steps, edge->to);

		if (to && from && (from->transfer == JUMPS || from->transfer == MAY_JUMP))
			to->starts_block = true; /* also the targets of a jump table */
		else if (to)
			to->returns += edge->count;
	}
	each_edge(stretch, stretches, function)
	{
		struct step *first = step_at(steps, stretch->from);
		struct step *last = step_at(steps, stretch->to);

		/* Hardware misses branches now and then, as around an interrupt. */
		if (first && last && first <= last && first->exits_before == last->exits_before) {
			first->starts += stretch->count;
			last->ends += stretch->count;
		}
	}
	vec_each(step, steps) {
		uint64_t ran = running + step->starts;

		vec_add(&heat->spots, { step->address, ran });
		running = ran - step->ends;
		if (step + 1 == steps->at + steps->len ||
		    (step->transfer != MAY_JUMP && !step[1].starts_block))
			continue;
		uint64_t fallen = step->transfer == CALLS ? MIN(ran, step[1].returns) : running;

		if (fallen)
			vec_add(&heat->fallen, { step[1].address, step->address, fallen });
	}
}

struct error *flow_trace(struct worker *worker, const struct heat_edges *stretches,
			 struct heat *heat)
{
	scoped(intmap_release) struct intmap branches = { 0 };
	const struct symbol *done = NULL;
	size_t kept = 0;

	vec_each(stretch, stretches) {
		const struct symbol *function = symtab_find(&heat->functions, stretch->to);
		scoped(vec_free) struct steps steps = { 0 };

		if (!function || function == done)
			continue;
		done = function;
		TRY(read_steps(worker, function, &steps));
		count_function(function, stretches, &steps, heat);
		vec_each(step, &steps) {
			if (step->transfer != GOES_ON && step->transfer != RETURNS)
				intmap_put(&branches, step->address, heat); /* any value will do */
		}
	}
	/* BOLT distrusts a whole function for one edge that leaves it in any other way. */
	vec_each(edge, &heat->taken) {
		if (edge->from == DB_NO_ADDRESS || intmap_get(&branches, edge->from))
			heat->taken.at[kept++] = *edge;
	}
	heat->taken.len = kept;
	return NULL;
}
