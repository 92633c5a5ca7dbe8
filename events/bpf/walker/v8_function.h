/* Reads V8's objects, and names a function. The collector may be moving them just now. */
#pragma once

#include "events/bpf/walker/walk.h"

/* These have been the same in every version, where pointers are not compressed. */
#define V8_MAP_TYPE 12
#define V8_ARRAY_LENGTH 8
#define V8_ARRAY_DATA 16
#define V8_SHARED_DATA 8
#define V8_SCOPE_LOCALS 24
#define V8_SCOPE_HAS_NAME (3 << 12)
#define V8_MOST_INLINED_LOCALS 74
#define V8_FIRST_NONSTRING 128
#define V8_STRING_LENGTH 12
#define V8_STRING_DATA 16
#define V8_STRING_SECOND 24 /* of a pair; a slice's offset; an external string's data */
#define V8_IS_ONE_BYTE 8
#define V8_IS_UNCACHED 16
#define V8_NO_TYPE 0xffff

enum v8_string_form {
	V8_FLAT,
	V8_PAIR,
	V8_EXTERNAL,
	V8_SLICE,
	V8_THIN = 5,
};

static __always_inline __s32 v8_integer(__u64 word)
{
	return (__s32)(word >> 32);
}

static __always_inline bool v8_may_be_pointer(__u64 word)
{
	return (word & 0xffff000000000007) == 1;
}

static __always_inline __u64 v8_field(__u64 object, __u64 offset)
{
	return read_word((object & ~3ULL) + offset);
}

/* Reads an object into the block, and returns its map. One that has moved begins with its new
 * address. */
static __always_inline __u64 v8_load(struct walk *w, __u64 object, __u16 last)
{
	w->v8.object = object & ~3ULL;
	if (!(object & 1) || !read_block(w, w->v8.object, last))
		return ~0ULL;
	if (!(w->block[0] & 1)) {
		w->v8.object = w->block[0];
		read_user(w->block, w->v8.object, at_most((last & ~7U) + 8, BLOCK));
	}
	return w->block[0];
}

static __always_inline __u16 v8_type_in_map(__u64 map)
{
	__u16 type;

	return (map & 7) == 1 && read_user(&type, map - 1 + V8_MAP_TYPE, sizeof(type)) ? type
										       : V8_NO_TYPE;
}

/* Reads an object up to its member `last`, and returns its type. */
__noinline int v8_read(struct walk *w, __u64 object, __u32 last)
{
	return w ? v8_type_in_map(v8_load(w, object, (__u16)last)) : V8_NO_TYPE;
}

/* Fills in a part, if `string` is a string whose characters lie together. */
__noinline int v8_string(struct walk *w, __u32 number, __u64 string)
{
	__u64 length = 0;
	__u64 skipped = 0;

	for (int i = 0; w && i < 3; i++) {
		/* A flat string may end, with its page, before the words of the other forms. */
		__u32 type = (__u32)v8_read(w, string, V8_STRING_LENGTH);

		if (type < V8_FIRST_NONSTRING && (type & 7) != V8_FLAT)
			read_block(w, w->v8.object,
				   (type & 7) == V8_THIN ? V8_STRING_DATA : V8_STRING_SECOND);
		__u64 width = type & V8_IS_ONE_BYTE ? 1 : 2;
		__u64 second = member(w, V8_STRING_SECOND);
		__u64 own_length = (__u32)member(w, V8_STRING_LENGTH);

		length = i ? length : own_length;
		if (type >= V8_FIRST_NONSTRING || skipped + length > own_length)
			return false;
		if (type & 1) { /* it refers to another */
			skipped += (type & 7) == V8_SLICE ? (__u32)v8_integer(second) : 0;
			string = member(w, V8_STRING_DATA);
			continue;
		}
		__u64 part = at_most(number, PART_FILE);
		__u64 data = (type & 7) == V8_FLAT ? w->v8.object + V8_STRING_DATA : second;

		w->parts[part] = (struct part){ data + skipped * width, length * width };
		w->definition.head.widths[part] = (__u8)width;
		return !(type & V8_IS_UNCACHED);
	}
	return false;
}

/* A function that has run has its name in its scope, followed by the name that V8 has inferred. */
__noinline int v8_name(struct walk *w, __u64 scope)
{
	if (!w)
		return false;
	const struct v8_layout *l = &w->runtime.layout.v8;

	if (v8_read(w, scope, V8_SCOPE_LOCALS) != l->scope_type)
		return v8_string(w, PART_NAME, scope);
	__u64 locals = (__u32)v8_integer(member(w, V8_SCOPE_LOCALS));
	__u64 name = w->v8.object + 8 * (1 + l->scope_first_variable + locals +
					 (locals > V8_MOST_INLINED_LOCALS ? 1 : locals));

	/* The scope of a script or a module has no name. The flags were once a tagged integer. */
	if (!((member(w, 8) | (__u32)v8_integer(member(w, 8))) & V8_SCOPE_HAS_NAME))
		return true;
	__u64 string = read_word(name);

	if ((string & 1) && !v8_string(w, PART_NAME, string))
		return false;
	if (!w->parts[PART_NAME].size && !v8_string(w, PART_NAME, read_word(name + 16)))
		w->parts[PART_NAME].size = 0;
	return true;
}

/* Describes the script's text, with the help of a part that JavaScript does not need. */
__noinline int v8_text(struct walk *w, __u64 source, __u64 id)
{
	if (!w)
		return 0;
	struct part *part = &w->parts[PART_CLASS];
	struct script_text *text = &w->definition.head.text;

	text->id = mix(mix(w->seed, sampled_ids()), id); /* each worker counts its own */
	if (v8_string(w, PART_CLASS, source) && part->size >= 8) {
		text->address = part->address;
		text->width = w->definition.head.widths[PART_CLASS];
		text->length = (__u32)(part->size >> (text->width == 2));
		text->fingerprint = text_fingerprint(
			read_word(part->address), read_word(part->address + (part->size - 8) / 2),
			read_word(part->address + part->size - 8));
	}
	part->size = 0;
	return 0;
}

/* Adds a frame for a SharedFunctionInfo. It has no name if that cannot be read. */
__noinline int v8_add_function(struct walk *w, __u64 shared, __s32 position)
{
	if (!w)
		return BROKEN;
	const struct v8_layout *l = &w->runtime.layout.v8;
	__u32 failed_reads = w->failed_reads;
	bool is_shared =
		v8_read(w, shared, later(l->shared_name, l->shared_script)) == l->shared_type;
	__u64 script = member(w, l->shared_script);

	spend(w, EFFORT_OF_READ);
	begin_function(w, 0);
	if (is_shared && v8_name(w, member(w, l->shared_name)) &&
	    v8_read(w, script, l->script_id) == l->script_type) {
		__u64 path = member(w, l->script_name);

		v8_text(w, member(w, l->script_source), member(w, l->script_id));
		if (!v8_string(w, PART_FILE, path))
			w->parts[PART_FILE].size = 0;
		if (w->failed_reads == failed_reads) /* or a name would pass for an empty one */
			end_function(w);
	}
	return (int)add_frame(w, position);
}
