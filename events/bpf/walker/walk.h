/* One walk along an interpreter's frames: reading the process, and adding a frame.
 *
 * A function is known by a hash of its name, file and lines, never by its address, which may be
 * reused at any time. The same bytes are sent to the daemon when that hash is first seen.
 *
 * Functions that are not static are checked by the kernel once, whoever calls them. It cannot know
 * that their pointers are never NULL. */
#pragma once

#include "events/bpf/kernel/user.h"
#include "events/bpf/walker/compiled.h"
#include "events/bpf/walker/maps.h"
#include "events/record/language_stack.h"
#include "events/record/payload.h"
#include "libbase/language.h"

#define BLOCK 256
#define HASHED_LINES 256
#define TEXTS_SIZE ((__u64)PART_LINES * LONGEST_TEXT)
#define BYTES_PER_SECOND (1 << 20) /* of definitions, for each family */
#define MOST_EFFORT 100000	   /* for one walk. Decoding an entry of a table takes 1 */
#define EFFORT_OF_READ 40	   /* that may fault */
#define HIGHEST_MARKER (1U << 30)

/* What a step of a walk, or of a search for the thread, returns. */
enum step {
	GO_ON,
	DONE,
	BROKEN,
};

struct part {
	__u64 address, size;
};

struct sampled_registers {
	__u64 pc, frame_pointer, link;
	/* Where the interpreters keep their place. */
	__u64 php_instruction, java_bytecode, v8_bytecodes, v8_offset;
};

struct walk {
	struct runtime_table runtime;
	__u64 roots[ROOTS];
	__u64 seed, now;
	__u64 stack_pointer, stack_in_use, thread_pointer;
	struct sampled_registers registers;
	__u64 may_send; /* bytes */
	__u32 outcome;	/* of the last step */
	__u32 count;

	/* Where the walk is. Each language says what it keeps here. */
	__u64 thread, frame, outer, limit;
	__u64 last_code;
	__u64 pc;
	union {
		struct {
			__u64 hash, file, file_hash;
			struct part unhashed;
		} python;
		struct hotspot_walk java;
		struct v8_walk v8;
	};
	__u32 failed_reads;
	__s32 effort_left;
	__u32 lacks_definitions; /* since the last site began */

	struct part parts[DEFINITION_PARTS];
	__u64 block[BLOCK / 8];
	struct {
		struct function_definition head;
		__u8 bytes[TEXTS_SIZE + LONGEST_LINES + 8];
	} definition;
	struct {
		struct payload payload;
		struct language_stack stack;
		struct language_frame frames[MAX_LANGUAGE_FRAMES];
	} out;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct walk);
} walks SEC(".maps");

/* The walker cannot wait for a page, but the daemon can have it mapped for the next sample. */
static __always_inline bool read_or_report(struct walk *w, void *to, __u64 address, __u64 size)
{
	if (read_user(to, address, size))
		return true;
	w->failed_reads++;
	w->lacks_definitions = true;
	if (!w->out.stack.absent && address >= LOWEST_ADDRESS)
		w->out.stack.absent = address + (w->now >> 10 & 1) * (size - 1); /* either end */
	return false;
}

/* Charges work that a process could otherwise multiply. Returns false once a walk has had enough.
 */
static __always_inline bool spend(struct walk *w, __s32 effort)
{
	w->effort_left -= effort;
	return w->effort_left > 0;
}

/* Returns the later of two members, of which the second may be absent. */
static __always_inline __u16 later(__u16 member, __u16 other)
{
	return other != ABSENT && other > member ? other : member;
}

/* Reads a struct up to its member `last` in one go, which costs less than a read for each. */
static __always_inline bool read_block(struct walk *w, __u64 address, __u16 last)
{
	return read_or_report(w, w->block, address, at_most((last & ~7U) + 8, BLOCK));
}

/* Returns the member in the low bits, and then the rest of its word. */
static __always_inline __u64 member(const struct walk *w, __u16 offset)
{
	return *(const __u64 *)((const __u8 *)w->block + (offset & (BLOCK - 8))) >> offset % 8 * 8;
}

/* Whether a pthread_t is the sampled thread's. On arm64 it lies a little below the pointer. */
static __always_inline bool is_this_thread(const struct walk *w, __u64 pthread)
{
	return pthread && w->thread_pointer - pthread < 4096;
}

static __always_inline bool is_on_this_stack(const struct walk *w, __u64 address)
{
	return address - w->stack_pointer < w->stack_in_use;
}

/* Takes away the signature that arm64 may put in a return address. */
static __always_inline __u64 code_address(__u64 word)
{
	return word << 16 >> 16;
}

static __always_inline void begin_function(struct walk *w, __s32 first_line)
{
	__builtin_memset(w->parts, 0, sizeof(w->parts));
	w->definition.head = (struct function_definition){
		.first_line = first_line,
		.language = (__u8)w->runtime.language,
		.minor_version = (__u8)w->runtime.minor_version,
	};
}

/* Appends a part to the definition, at `at`. Returns where the next begins, or -1. */
__noinline int copy_part(struct walk *w, __u32 number, __u32 at)
{
	if (!w)
		return -1;
	__u64 which = at_most(number, PART_LINES);
	const struct part *part = &w->parts[which];
	__u64 size = at_most(part->size, which == PART_LINES ? HASHED_LINES : LONGEST_TEXT);
	__u8 *to = w->definition.bytes + at_most(at, TEXTS_SIZE);

	w->definition.head.sizes[which] = (__u16)(which == PART_LINES ? part->size : size);
	if (!size)
		return (int)at;
	*(__u64 *)(to + (size & ~7ULL)) = 0; /* the padding */
	return read_or_report(w, to, part->address, size) ? (int)(at + (size + 7) / 8 * 8) : -1;
}

__noinline int hash_definition(struct walk *w, __u32 size)
{
	if (!w)
		return 0;
	const __u64 *words = &w->definition.head.key;
	__u64 end = (sizeof(w->definition.head) + size) / 8;
	__u64 hash = w->seed;

	for (__u64 i = 1; i < (sizeof(w->definition.head) + TEXTS_SIZE + HASHED_LINES) / 8; i++) {
		if (i >= end)
			break;
		hash = mix(hash, words[i]);
	}
	/* The rest of a long table is not compared, so no other table may stand in for it. */
	if (w->parts[PART_LINES].size > HASHED_LINES)
		hash = mix(mix(hash, w->parts[PART_LINES].address), w->out.stack.family_start);
	w->definition.head.key = hash ?: 1;
	return 0;
}

static __always_inline struct sent *slot_of_key(__u64 key)
{
	__u32 slot = (__u32)(key % SENT_SLOTS);

	return bpf_map_lookup_elem(&sent, &slot);
}

/* The key shifts the time, so that not all functions are due at once. */
static __always_inline __u64 stamp_of_key(const struct walk *w, __u64 key)
{
	return key >> 16 << 16 | ((w->now + key) >> DEFINITION_LIFE_BITS & 0xffff);
}

static __always_inline bool was_sent(const struct walk *w, __u64 key)
{
	const struct sent *last = slot_of_key(key);
	__u64 stamp = stamp_of_key(w, key);

	return last && (last->newer == stamp || last->older == stamp);
}

/* Returns whether the daemon has the definition now. It sends it, unless that was done lately.
 * Its table of lines begins at `texts`. */
__noinline int send_definition(struct walk *w, __u32 texts)
{
	if (!w)
		return 0;
	__u64 key = w->definition.head.key;
	struct sent *last = slot_of_key(key);
	__u64 stamp = stamp_of_key(w, key);
	__u64 lines = at_most(w->parts[PART_LINES].size, LONGEST_LINES);
	__u64 at = at_most(texts, TEXTS_SIZE);
	__u64 size = sizeof(w->definition.head) + at + lines;

	if (!last || last->newer == stamp || last->older == stamp)
		return true;
	if (size > w->may_send)
		return false;
	w->may_send -= size;
	if (lines > HASHED_LINES && !w->definition.head.is_site &&
	    !read_or_report(w, w->definition.bytes + at, w->parts[PART_LINES].address, lines))
		return false;
	bool is_half_full = bpf_ringbuf_query(&definitions, BPF_RB_AVAIL_DATA) >
			    bpf_ringbuf_query(&definitions, BPF_RB_RING_SIZE) / 2;

	if (bpf_ringbuf_output(&definitions, &w->definition, size,
			       is_half_full ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP) != 0)
		return false;
	if ((last->newer ^ stamp) >> 16)
		last->older = last->newer;
	last->newer = stamp;
	return true;
}

/* Ends what begin_function() began. The function's key is then in the definition, or 0. A key
 * that was there already is used in place of the hash. */
__noinline int end_function(struct walk *w)
{
	int texts = 0;

	if (!w)
		return 0;
	__u64 given = w->definition.head.key;

	w->definition.head.key = 0;
	if (!w->parts[PART_FILE].size && w->runtime.language < LANGUAGE_JAVA)
		return 0;
	if (w->parts[PART_LINES].size > LONGEST_LINES)
		w->parts[PART_LINES].size = 0;
	for (__u32 part = 0; part < PART_LINES && texts >= 0; part++)
		texts = copy_part(w, part, (__u32)texts);
	int size = texts < 0 ? -1 : copy_part(w, PART_LINES, (__u32)texts);

	if (size < 0)
		return 0;
	w->definition.head.key = given;
	if (!given)
		hash_definition(w, (__u32)size);
	w->lacks_definitions |= !send_definition(w, (__u32)texts);
	return 0;
}

/* Adds a frame of the function that was defined last. */
static __always_inline enum step add_frame(struct walk *w, __s32 position)
{
	if (w->count >= MAX_LANGUAGE_FRAMES)
		return BROKEN;
	w->lacks_definitions |= !w->definition.head.key;
	w->out.frames[at_most(w->count++, MAX_LANGUAGE_FRAMES - 1)] =
		(struct language_frame){ w->definition.head.key, position, RUN_GOES_ON };
	return GO_ON;
}

static __always_inline enum step add_nameless_frame(struct walk *w)
{
	w->definition.head.key = 0;
	return add_frame(w, 0);
}

/* It means nothing while there is no frame. */
static __always_inline struct language_frame *last_frame(struct walk *w)
{
	return &w->out.frames[(w->count - 1) % MAX_LANGUAGE_FRAMES];
}

/* The walk has found its first frame among native ones, so the daemon must confirm it. */
static __always_inline void note_guess(struct walk *w)
{
	w->out.stack.guessed_run = run_of_address(w->pc);
	w->out.stack.guessed_height = (__u32)(w->frame - w->stack_pointer);
}

/* Ends a run with the last frame. `marker` is an address in its loop's native frame, or 0. */
static __always_inline void end_run(struct walk *w, __u64 marker)
{
	struct language_frame *last = last_frame(w);
	__u64 height = marker - w->stack_pointer;

	if (w->count && last->run == RUN_GOES_ON)
		last->run = !marker ? RUN_ENDS : (__u32)at_most(height, HIGHEST_MARKER - 1) | 2;
}
