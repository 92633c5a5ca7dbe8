/* What the walks of HotSpot and V8 keep between their steps. */
#pragma once

#include "events/record/language_stack.h"

#define CODE_HEAPS 4

struct code_heap {
	__u64 low, high, segment_map, segment_bits;
};

enum blob_kind {
	BLOB_STUB,
	BLOB_COMPILED,
	BLOB_NATIVE_WRAPPER,
};

/* A piece of HotSpot's generated code. */
struct blob {
	__u64 at, code;
	__s32 frame_size;     /* in bytes; not above 0 if it is unknown */
	__s32 frame_complete; /* the offset of the code after the prologue */
	__u32 kind;
};

/* The methods that are inlined at one address, innermost first. */
struct scopes {
	__u32 depth;
	__u32 is_safepoint;
	struct scope {
		__u16 method;	/* an index in the blob's metadata, plus 1 */
		__u16 position; /* in the bytecode, plus 1 */
	} at[MAX_SITE_FRAMES];
};

enum address_kind {
	ADDRESS_RETURN,	   /* of a call that is a safepoint */
	ADDRESS_LEAF_CALL, /* of a call that need not be one */
	ADDRESS_SAMPLED,
};

struct hotspot_walk {
	struct code_heap heaps[CODE_HEAPS];
	__u64 call_stub, interpreter, interpreter_size;
	__u64 compiled_name; /* the address of the name that all compiled methods have */
	__u64 sp;
	__u32 address_kind;
	__u32 unproved_steps, proved_frames; /* after a guess */
	__u32 at;			     /* of the next byte in the block */
	struct blob blob;
	struct scopes scopes[2];
};

struct v8_walk {
	__u64 function_map, shared_map;
	__u64 object; /* the one that is in the block */
	__u64 shared; /* the frame's SharedFunctionInfo */
	__u64 code_start, code_data, code_positions;
	__u32 native_steps;

	/* For decoding tables. */
	__u32 at, end;
	__s32 offset, wanted;
	__u32 bytecode;
	__u64 position, found;
	__u8 bytecode_sizes[3 * 256];
};
