#include "pp/contention/estimate.h"

#include "libbase/sort.h"
#include "libdb/format/position.h"
#include "libimage/image.h"
#include "pp/symbolize/open_image.h"

#define X86_REGISTERS 17
#define ARM64_REGISTERS 33
/* How many instructions are examined on either side of a sample. */
#define REACH 4

struct step {
	uint64_t address;
	struct effect effect;
	bool is_target; /* a branch leads here, so the previous instruction may not have run */
};

struct function {
	struct step *at;
	size_t len, cap;
	uint64_t start;
};

static size_t position_of(const struct function *function, uint64_t address)
{
	size_t found = FIRST_WHERE(i, function->len, function->at[i].address >= address);

	return found < function->len && function->at[found].address == address ? found
									       : function->len;
}

static void read_function(const struct estimator *e, struct worker *worker,
			  const struct location *location, struct function *out)
{
	scoped(instructions_release) struct instructions code = { 0 };

	out->len = 0;
	out->start = location->symbol_start;
	if (failed(image_disassemble(worker, location->symbol_start, location->symbol_size,
				     SYNTAX_OWN, &code)))
		return;
	vec_each(instruction, &code)
		vec_add(out, { instruction->address,
			       (e->registers == X86_REGISTERS ? effect_on_x86
							      : effect_on_arm64)(instruction->text),
			       false });
	vec_each(step, out) {
		size_t target =
			step->effect.target ? position_of(out, step->effect.target) : out->len;

		if (target < out->len)
			out->at[target].is_target = true;
	}
}

/* Lists the memory accesses near a sample whose address registers have the sampled values. Accesses
 * that have just run come first, because an interrupt waits for the instruction that stalls. */
static size_t list_nearby(const struct function *function, size_t at, struct effect out[2 * REACH])
{
	uint64_t changed = 0;
	size_t count = 0;

	for (size_t i = at; i && at - i < REACH && !function->at[i].is_target &&
			    !function->at[i - 1].effect.is_branch;
	     i--) {
		const struct effect *effect = &function->at[i - 1].effect;

		changed |= effect->clobbers;
		if (effect->has_operand && !(changed & operand_registers(&effect->operand)))
			out[count++] = *effect;
	}
	changed = 0;
	for (size_t i = at;
	     i < function->len && i - at < REACH && !function->at[i].effect.is_branch; i++) {
		const struct effect *effect = &function->at[i].effect;

		if (effect->has_operand && !(changed & operand_registers(&effect->operand)))
			out[count++] = *effect;
		changed |= effect->clobbers;
	}
	return count;
}

static struct effect choose(const struct function *function, size_t at)
{
	struct effect nearby[2 * REACH];
	size_t count = at < function->len ? list_nearby(function, at, nearby) : 0;
	struct effect chosen = count ? *nearby : (struct effect){ 0 };

	/* In a read-modify-write sequence the load stalls, but the access counts as a write. */
	for (size_t i = 1; i < count; i++)
		chosen.writes |=
			nearby[i].writes && operands_are_equal(&nearby[i].operand, &chosen.operand);
	return chosen;
}

static void on_sample(void *context, const struct timed_sample *sample)
{
	struct estimator *e = context;
	size_t registers = sample->bytes.len / sizeof(uint64_t);

	if ((sample->detail->flags & DB_DETAIL_REGISTERS) &&
	    (registers == X86_REGISTERS || registers == ARM64_REGISTERS)) {
		e->registers = registers;
		/* For now, this only marks the location as one to examine. */
		e->by_location.at[sample->location].has_operand = true;
	}
}

void estimator_prepare(struct estimator *e, struct timeline_scan *timeline,
		       struct symbolizer *symbolizer)
{
	const struct profile *profile = e->profile;
	scoped(vec_free) VEC(struct db_position) order = { 0 };
	scoped(vec_free) struct function function = { 0 };
	bool has_code = false;

	while (e->by_location.len < profile->locations.len)
		vec_add(&e->by_location, { 0 });
	timeline_visit(timeline, on_sample, e);
	for (uint32_t i = 0; i < e->by_location.len; i++) {
		if (e->by_location.at[i].has_operand && profile->locations.at[i].name)
			vec_add(&order, { .address = profile->locations.at[i].address,
					  .image = profile->locations.at[i].image,
					  .index = i });
		e->by_location.at[i].has_operand = false;
	}
	db_positions_sort(order.at, order.len);
	vec_each(at, &order) {
		const struct location *location = &profile->locations.at[at->index];
		bool is_first = at == order.at || at[-1].image != at->image;

		if (is_first)
			has_code = binary_open(symbolizer, profile, at->image, true).has_code;
		if (!has_code)
			continue;
		if (is_first || function.start != location->symbol_start)
			read_function(e, &symbolizer->worker, location, &function);
		e->by_location.at[at->index] =
			choose(&function, position_of(&function, location->address));
	}
}

static uint64_t value_of(const struct timed_sample *sample, uint8_t reg)
{
	struct cursor c = cursor_from(sample->bytes, reg * sizeof(uint64_t));

	return reg == NO_REGISTER ? 0 : cursor_fixed(&c, sizeof(uint64_t), false);
}

bool estimate_access(const struct estimator *e, const struct timed_sample *sample,
		     uint64_t *address, bool *writes)
{
	if (!(sample->detail->flags & DB_DETAIL_REGISTERS) ||
	    sample->bytes.len != e->registers * sizeof(uint64_t) ||
	    sample->location >= e->by_location.len)
		return false;
	const struct effect *effect = &e->by_location.at[sample->location];
	const struct operand *operand = &effect->operand;

	*address = value_of(sample, operand->base) +
		   value_of(sample, operand->index) * operand->scale + operand->displacement +
		   (operand->is_linked ? sample->stored->ip - sample->stored->address : 0);
	*writes = effect->writes;
	return effect->has_operand;
}

void estimator_release(struct estimator *e)
{
	vec_release(&e->by_location);
}
