/* Where each interpreter keeps what the walker reads. Members are offsets in bytes, unless they say
 * otherwise. A comment gives the interpreter's own names. daemon/runtimes/layouts/ has the values
 * for each version, or finds them in what the runtime publishes. Both the BPF program and the
 * daemon include this file. */
#pragma once

#include <linux/types.h>

#define ABSENT 0xffff /* this version has no such member */

struct python_layout {
	__u16 runtime_interpreters; /* _PyRuntimeState.interpreters.head */
	__u16 interpreter_next;
	__u16 interpreter_threads; /* tstate_head, or threads.head */
	__u16 thread_next, thread_id;
	__u16 thread_frame;  /* frame, or current_frame; absent in 3.11 and 3.12 */
	__u16 thread_cframe; /* 3.10 to 3.12 */
	__u16 cframe_previous;
	__u16 cframe_frame;   /* current_frame, in 3.11 and 3.12 */
	__u16 frame_previous; /* f_back, or previous */
	__u16 frame_code;     /* f_code, or f_executable */
	__u16 frame_position; /* f_lasti, prev_instr or instr_ptr */
	__u16 frame_is_entry; /* 3.11 */
	__u16 frame_owner;    /* from 3.12, where the values from 3 up mark an entry frame */
	__u16 frame_copy;     /* tlbc_index, in free-threaded builds from 3.14 */
	__u16 object_type;
	__u16 code_name; /* co_qualname, or before 3.11 co_name */
	__u16 code_file, code_first_line;
	__u16 code_lines;	 /* co_lnotab, or co_linetable */
	__u16 code_instructions; /* co_code_adaptive, from 3.11 */
	__u16 code_copies;	 /* co_tlbc */
	__u16 copies_entries;	 /* _PyCodeArray.entries */
	__u16 bytes_size, bytes_data;
	__u16 string_length;
	__u16 string_state; /* a 32-bit word, of which the next three are bit positions */
	__u16 string_kind_bit, string_compact_bit, string_ascii_bit;
	__u16 ascii_data, compact_data; /* sizeof(PyASCIIObject), sizeof(PyCompactUnicodeObject) */
};

#define RUBY_PATH_STEPS 4

/* A path is a list of offsets, ended by ABSENT. Each step adds one and reads a word. */
struct ruby_layout {
	__u16 vm_main_thread; /* rb_vm_t.ractor.main_thread */
	__u16 thread_node;    /* rb_thread_t.lt_node, whose first word is the next node */
	__u16 thread_vm, thread_context;  /* vm, ec */
	__u16 thread_id[RUBY_PATH_STEPS]; /* the path from a thread to its pthread_t */
	__u16 context_stack, context_stack_size, context_frame; /* vm_stack, vm_stack_size, cfp */
	__u16 frame_size;
	__u16 frame_pc, frame_iseq, frame_environment; /* pc, iseq, ep */
	__u16 iseq_body;
	__u16 body_size, body_instructions;	      /* iseq_size, iseq_encoded */
	__u16 body_path, body_label, body_first_line; /* location.pathobj, .label, .first_lineno */
	__u16 first_line_is_fixnum;		      /* 1 in 3.1, otherwise 0 */
	__u16 body_lines, body_line_count,
		body_line_index;	   /* insns_info.body, .size, .succ_index_table */
	__u16 line_entry_size;		   /* sizeof(struct iseq_insn_info_entry) */
	__u16 method_type, variables_type; /* the values imemo_ment and imemo_svar */
	__u16 variables_method;		   /* struct vm_svar.cref_or_me */
	__u16 method_owner;		   /* rb_callable_method_entry_t.owner */
	__u16 singleton_bit;		   /* the position of RUBY_FL_SINGLETON */
	/* The paths from a class to its name, and from a singleton class to its object. Before 3.3,
	 * both lead to the value of the class's first instance variable. */
	__u16 class_name[RUBY_PATH_STEPS], class_attached[RUBY_PATH_STEPS];
	__u16 string_heap_bit;	   /* the position of RSTRING_NOEMBED */
	__u16 string_length;	   /* of an embedded string too, unless the next member is there */
	__u16 string_length_shift; /* RSTRING_EMBED_LEN_SHIFT, where the flags hold that length */
	__u16 string_pointer, string_embedded;
	__u16 array_embedded_bit; /* the position of RARRAY_EMBED_FLAG */
	__u16 array_pointer, array_embedded;
};

struct php_layout {
	__u16 globals_frame; /* zend_executor_globals.current_execute_data */
	__u16 frame_instruction, frame_function,
		frame_previous;				    /* opline, func, prev_execute_data */
	__u16 frame_flags;				    /* This.u1.type_info */
	__u16 top_bit;					    /* the position of ZEND_CALL_TOP */
	__u16 function_type, function_name, function_class; /* type, function_name, scope */
	__u16 function_instructions, function_instruction_count; /* op_array.opcodes, .last */
	__u16 function_file, function_first_line; /* op_array.filename, .line_start */
	__u16 instruction_size, instruction_line; /* sizeof(zend_op), lineno */
	__u16 class_name;
	__u16 string_length, string_data;
};

struct perl_layout {
	/* Icurcop and Icurstackinfo. They are absent without threads, where both are variables. */
	__u16 interpreter_statement, interpreter_stack;
	__u16 stack_contexts, stack_top, stack_previous; /* si_cxstack, si_cxix, si_prev */
	__u16 context_size, context_type;
	__u16 context_statement, context_return,
		context_sub;	   /* blk_oldcop, blk_sub.retop, blk_sub.cv */
	__u16 sub_type, eval_type; /* the values CXt_SUB and CXt_EVAL */
	__u16 eval_block_mask;	   /* the bits of cx_type that mark eval {} and try {} */
	__u16 statement_line;
	__u16 statement_file;			    /* cop_file, with threads */
	__u16 statement_file_glob;		    /* cop_filegv, without */
	__u16 value_body, value_flags, value_array; /* sv_any, sv_flags, sv_u.svu_hash */
	__u16 code_type;			    /* the value SVt_PVCV */
	__u16 code_glob, code_stash;		    /* xcv_gv_u, xcv_stash */
	__u16 code_depth, code_flags;		    /* xcv_depth, xcv_flags */
	__u16 code_named_bit;			    /* the position of CVf_NAMED */
	__u16 glob_name, glob_stash;		    /* GvNAME_HEK and GvSTASH, in the body */
	__u16 stash_extra; /* the struct xpvhv_aux in the body; if absent, it follows the array */
	__u16 stash_max;   /* xhv_max */
	__u16 extra_name, extra_name_count; /* xhv_name_u, xhv_name_count */
	__u16 key_length, key_data;	    /* hek_len, hek_key */
};

enum hotspot_root {
	HOTSPOT_HEAPS,	     /* CodeCache::_heaps, or in Java 8 CodeCache::_heap */
	HOTSPOT_CALL_STUB,   /* StubRoutines::_call_stub_return_address */
	HOTSPOT_INTERPRETER, /* AbstractInterpreter::_code */
};

/* The names are HotSpot's own, without the underscore. */
struct hotspot_layout {
	__u16 array_data; /* of a GrowableArray; absent in Java 8 */
	__u16 heap_memory, heap_segmap, heap_log2_segment_size;
	__u16 space_low, space_high;
	__u16 heap_block_size;
	__u16 queue_stub_buffer, queue_buffer_limit;
	__u16 blob_name, blob_frame_size, blob_frame_complete_offset;
	__u16 blob_code_begin, blob_code_offset;       /* one of the two is absent */
	__u16 blob_mutable_data, blob_relocation_size; /* the first from Java 25 */
	__u16 nmethod_method, nmethod_compile_id, nmethod_stub_offset, nmethod_orig_pc_offset;
	__u16 nmethod_immutable_data;  /* from Java 25, the base of the scopes */
	__u16 nmethod_metadata_offset; /* before Java 25 */
	__u16 nmethod_scopes_pcs_offset, nmethod_dependencies_offset;
	__u16 nmethod_scopes_data_begin, nmethod_scopes_data_offset; /* one is absent */
	__u16 pc_desc_size, pc_desc_scope_decode_offset;
	__u16 method_const_method;
	__u16 const_constants, const_size, const_flags, const_code_size, const_name_index;
	__u16 const_header_size;
	__u16 pool_holder, pool_header_size;
	__u16 pool_source_file_name_index, klass_source_file_name_index; /* one is absent */
	__u16 klass_name;
	__u16 symbol_length, symbol_body;
	__u16 thread_anchor, thread_stack_base, thread_stack_size;
	__u16 wrapper_anchor;
	__u16 anchor_sp, anchor_pc, anchor_fp;
};

/* V8's only root is Bytecodes::kBytecodeSizes, or 0. */
struct v8_layout {
	__u16 function_type, shared_type, script_type, scope_type,
		bytecode_type; /* instance types */
	__u16 instructions_type,
		instructions_header_size; /* of the object that holds machine code */
	__u16 instructions_code; /* InstructionStream::code; absent if that object is the Code */
	__u16 code_deoptimization_data; /* or the bytecode; the table of positions follows it */
	__u16 deoptimization_literals, deoptimization_shared, deoptimization_inlining; /* indexes */
	__u16 function_shared;
	__u16 shared_name, shared_script;
	__u16 scope_first_variable; /* an index */
	__u16 script_source, script_name, script_id;
	__u16 bytecode_positions, bytecode_data;
	__u16 bytecode_count;	  /* how many kinds there are */
	__u16 position_flag_bits; /* below the code offset of a position */
};

union layout {
	struct python_layout python;
	struct ruby_layout ruby;
	struct php_layout php;
	struct perl_layout perl;
	struct hotspot_layout hotspot;
	struct v8_layout v8;
};
