/* What a binary says about the interpreter in it. */
#pragma once

#include "libbase/language.h"
#include "libimage/worker.h"

#define MAX_LOOPS 32
#define PUBLISHED_WORDS 128

enum interpreter_flag {
	INTERPRETER_FOUND = 1 << 0,
	INTERPRETER_THREADED =
		1 << 1, /* free-threaded Python, thread-safe PHP, Perl with ithreads */
	/* Its loop has no symbol, so `loops` are its large functions, of which it is one. */
	INTERPRETER_LOOP_UNKNOWN = 1 << 2,
};

/* What V8 publishes for debuggers, with the start of each symbol's name after "v8dbg_". */
#define EACH_V8_CONSTANT(DO)                                              \
	DO(TAGGED_SIZE, "TaggedSize")                                     \
	DO(FUNCTION_TYPE, "type_JSFunction__JS_FUNCTION_TYPE")            \
	DO(SHARED_TYPE, "type_SharedFunctionInfo__")                      \
	DO(SCRIPT_TYPE, "type_Script__")                                  \
	DO(SCOPE_TYPE, "type_ScopeInfo__")                                \
	DO(BYTECODE_TYPE, "type_BytecodeArray__")                         \
	DO(CODE_TYPE, "type_Code__")                                      \
	DO(STREAM_TYPE, "type_InstructionStream__")                       \
	DO(CODE_START, "class_Code__instruction_start__uintptr_t")        \
	DO(STREAM_START, "class_InstructionStream__instruction_start__")  \
	DO(CODE_WRAPPER, "class_Code__wrapper__")                         \
	DO(LITERALS, "DeoptimizationDataLiteralArrayIndex")               \
	DO(INLINING, "DeoptimizationDataInliningPositionsIndex")          \
	DO(FUNCTION_SHARED, "class_JSFunction__shared__")                 \
	DO(SHARED_NAME, "class_SharedFunctionInfo__name_or_scope_info__") \
	DO(SHARED_SCRIPT, "class_SharedFunctionInfo__script")             \
	DO(SCOPE_FIRST_VARIABLE, "scopeinfo_idx_first_vars")              \
	DO(SCRIPT_SOURCE, "class_Script__source__")                       \
	DO(SCRIPT_NAME, "class_Script__name__")                           \
	DO(SCRIPT_LINE_ENDS, "class_Script__line_ends__")                 \
	DO(BYTECODE_WRAPPER, "class_BytecodeArray__wrapper__")            \
	DO(BYTECODE_DATA, "class_BytecodeArray__data__")
#define AS_V8_CONSTANT(name, symbol) V8_##name,

enum v8_constant {
	EACH_V8_CONSTANT(AS_V8_CONSTANT)
	/* These come from other symbols. */
	V8_MAJOR_VERSION,
	V8_BYTECODE_COUNT,
};

/* It is sent as it is. Addresses are those at link time. */
struct interpreter {
	uint32_t flags;
	uint32_t language;
	uint32_t major, minor, patch; /* `patch` is UINT32_MAX if the binary does not say */
	uint32_t machine;
	uint64_t text_address, text_offset, text_size;
	uint64_t roots[2], indirect_roots; /* as in struct runtime_table; 0 if not found */
	struct loop_range {
		uint64_t start, size;
	} loops[MAX_LOOPS];
	/* The start of _PyRuntime, from Python 3.13; or by enum v8_constant, each value plus 1. */
	uint64_t published[PUBLISHED_WORDS];
};

/* Examines the image that the worker holds. Without an interpreter, `flags` is 0. */
MUST_USE struct error *image_interpreter(struct worker *worker, struct interpreter *out);
