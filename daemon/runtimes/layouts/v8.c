#include "daemon/runtimes/layouts/v8.h"

#include "daemon/runtimes/layouts/layouts.h"

#define OLDEST_V8 10	  /* that of node 18 */
#define HAS_BREAK_FLAG 14 /* from this version, each position has a second flag */
#define WORD 8

struct constants {
	const uint64_t *values;
	bool lacks_one;
};

static uint16_t value_or(const struct constants *all, enum v8_constant which, unsigned otherwise)
{
	return (uint16_t)(all->values[which] ? all->values[which] - 1 : otherwise);
}

static uint16_t need(struct constants *all, enum v8_constant which)
{
	all->lacks_one |= !all->values[which];
	return value_or(all, which, 0);
}

/* What V8 does not publish is given by its distance from a member that it does. */
const char *v8_layout_of(const struct interpreter *found, struct v8_layout *out)
{
	struct constants all = { .values = found->published };
	bool has_streams = all.values[V8_STREAM_TYPE]; /* from node 20 */
	uint16_t version = need(&all, V8_MAJOR_VERSION);
	uint16_t inlining = value_or(&all, V8_INLINING, 7);

	*out = (struct v8_layout){
		.function_type = need(&all, V8_FUNCTION_TYPE),
		.shared_type = need(&all, V8_SHARED_TYPE),
		.script_type = need(&all, V8_SCRIPT_TYPE),
		.scope_type = need(&all, V8_SCOPE_TYPE),
		.bytecode_type = need(&all, V8_BYTECODE_TYPE),
		.instructions_type = need(&all, has_streams ? V8_STREAM_TYPE : V8_CODE_TYPE),
		.instructions_header_size =
			need(&all, has_streams ? V8_STREAM_START : V8_CODE_START),
		.instructions_code = has_streams ? WORD : ABSENT,
		.code_deoptimization_data =
			(uint16_t)(value_or(&all, V8_CODE_WRAPPER, 4 * WORD) - 2 * WORD),
		.deoptimization_literals = value_or(&all, V8_LITERALS, 2),
		.deoptimization_shared = (uint16_t)(inlining - 1),
		.deoptimization_inlining = inlining,
		.function_shared = need(&all, V8_FUNCTION_SHARED),
		.shared_name = need(&all, V8_SHARED_NAME),
		.shared_script = need(&all, V8_SHARED_SCRIPT),
		.scope_first_variable = need(&all, V8_SCOPE_FIRST_VARIABLE),
		.script_source = need(&all, V8_SCRIPT_SOURCE),
		.script_name = need(&all, V8_SCRIPT_NAME),
		.script_id = (uint16_t)(need(&all, V8_SCRIPT_LINE_ENDS) + WORD),
		.bytecode_positions =
			(uint16_t)(value_or(&all, V8_BYTECODE_WRAPPER, 3 * WORD) + WORD),
		.bytecode_data = need(&all, V8_BYTECODE_DATA),
		.bytecode_count = value_or(&all, V8_BYTECODE_COUNT, 0),
		.position_flag_bits = version < HAS_BREAK_FLAG ? 1 : 2,
	};
	if (value_or(&all, V8_TAGGED_SIZE, 0) != WORD)
		return "builds of V8 with compressed pointers have no language frames";
	return all.lacks_one || version < OLDEST_V8 ? UNKNOWN_VERSION : "";
}
