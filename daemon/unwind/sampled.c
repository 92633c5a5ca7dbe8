#include "daemon/unwind/sampled.h"

#include <linux/perf_event.h>

#include "events/record/language_stack.h"
#include "libbase/language.h"

#define RCX 2

static void find_stretches(struct cursor language, struct user_stack *out)
{
	struct language_stack head = { 0 };
	struct language_frame frame;

	out->stretch_count = 0;
	if (language.len)
		cursor_copy(&language, &head, sizeof(head));
	out->has_stretches = head.language == LANGUAGE_JAVA;
	out->is_walked = head.language >= LANGUAGE_JAVA;
	while (out->has_stretches && cursor_left(&language) >= sizeof(frame) &&
	       out->stretch_count < MAX_STRETCHES) {
		cursor_copy(&language, &frame, sizeof(frame));
		if (frame.run > RUN_ENDS)
			out->stretches[out->stretch_count++] = frame.run & ~7U;
	}
}

bool user_stack_of(const struct sample *sample, struct user_stack *out)
{
	/* DWARF's number for each of the registers in SAMPLED_REGISTERS. */
	static const uint8_t x86_64[] = {
		0, 3, 2, 1, 4, 5, 6, 7, 16, 8, 9, 10, 11, 12, 13, 14, 15
	};
	static const uint8_t x86_32[] = { 0, 3, 1, 2, 6, 7, 5, 4, 8 };
	bool is_wide = sample->abi == PERF_SAMPLE_REGS_ABI_64;
	struct cursor values = sample->registers;
	const struct machine *machine;

	if (values.len == ARRAY_LEN(x86_64) * sizeof(uint64_t))
		machine = is_wide ? &machine_x86_64 : &machine_i386;
	else if (values.len == machine_arm64.registers * sizeof(uint64_t) && is_wide)
		machine = &machine_arm64;
	else
		return false;
	for (unsigned i = 0; i < machine->registers; i++) {
		uint64_t value = cursor_u64(&values);

		out->registers.values[machine == &machine_arm64 ? i
				      : is_wide			? x86_64[i]
						: x86_32[i]] = is_wide ? value : (uint32_t)value;
	}
	out->registers.known = (UINT64_C(1) << machine->registers) - 1;
	out->copy = (struct stack_copy){ machine, out->registers.values[machine->sp], sample->copy,
					 sample->pieces, sample->below };
	find_stretches(sample->language, out);
	return out->registers.values[machine->pc] != 0; /* the pc is 0 in io_uring's threads */
}

bool user_stack_may_be_in_call(const struct user_stack *stack)
{
	const uint64_t *values = stack->registers.values;

	/* The syscall instruction leaves its return address in rcx. */
	return stack->copy.machine != &machine_x86_64 || values[RCX] == values[machine_x86_64.pc];
}
