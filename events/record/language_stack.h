/* What the walker of interpreters tells the daemon. Both include this file. All of it comes from
 * the memory of a process, so none of it is trusted. */
#pragma once

#include <linux/types.h>

#define MAX_LANGUAGE_FRAMES 512

/* One run of an interpreter is the frames that one call of its loop executes. */
#define RUN_GOES_ON 0
#define RUN_ENDS 1 /* a larger value also says where the run left a marker on the native stack */

/* A site is a place in compiled code, and stands for the frames of all that is inlined there. */
#define POSITION_OF_SITE (-0x7fffffff - 1)
#define MAX_SITE_FRAMES 64

struct language_frame {
	__u64 function; /* the key of its definition, or 0 if it could not be read */
	/* For Python and Java, an offset in the bytecode, and for JavaScript one in the script; in
	 * the last two, -1 if it is unknown. Otherwise a line, or 0 if that is unknown. */
	__s32 position;
	/* If a run ends with this frame: RUN_ENDS, or the height of its marker above the stack
	 * pointer, plus 2. Java's marker is the frame record of the call from native code. Each
	 * frame of JavaScript is a run, and has run_of_address() for its address in the code. */
	__u32 run;
};

static inline __u32 run_of_address(__u64 address)
{
	return (__u32)address << 2 | 2;
}

/* The walker knows an interpreter's file by its size and modification time. Unlike the device and
 * the inode, they look the same from the kernel and from stat() on every file system. */
static inline __u64 runtime_key(__u64 size, __u64 modified)
{
	return modified << 32 ^ size;
}

/* It follows a sample's payload, and is followed by its frames, innermost first. */
struct language_stack {
	__u64 runtime; /* runtime_key() of the interpreter's file */
	__u64 bias;    /* what was added to the addresses in that file when it was loaded */
	__u64 in_loop; /* for Ruby, an address in its loop, which may have no symbol */
	/* If these are not 0, the frames rest on a guess. It holds only if a native frame has this
	 * run_of_address(), and its frame pointer at this height. */
	__u32 guessed_run, guessed_height;
	__u64 absent; /* the first address that could not be read, or 0 */
	/* A family is a process that called exec, and its forks. These are that process's start, on
	 * the monotonic clock, and its pid. */
	__u64 family_start;
	__u32 family_pid;
	__u32 uid, gid;
	__u32 language;	      /* LANGUAGE_COUNT if its one frame only asks for a layout */
	__u64 root;	      /* a hash of the thread's root directory */
	__u16 is_cut;	      /* the outermost frames are missing */
	__u16 is_in_built_in; /* PHP's innermost function has called one that is written in C */
	/* How many of its nearest ancestors have that root, and its working directory too. */
	__u16 ancestors_in_root, ancestors_in_directory;
};

enum definition_part {
	PART_CLASS,
	PART_NAME,
	PART_FILE,
	PART_LINES, /* Python's or Java's table of lines, or a site's frames */
	DEFINITION_PARTS
};

#define LONGEST_TEXT 512 /* in bytes; a longer name or path is cut */
#define LONGEST_LINES 16384

/* The walker defines a function again once this many nanoseconds have passed, as a power of 2. */
#define DEFINITION_LIFE_BITS 34

/* What code is that has no name, or whose name cannot be read. */
enum nameless_code {
	NAMELESS_MAIN,
	NAMELESS_EVAL,
	NAMELESS_REQUIRED_FILE,
};

/* Where a process has the text of a script. V8 knows only offsets in that text, and no lines. */
struct script_text {
	__u64 address;
	__u64 fingerprint;   /* text_fingerprint() of its first, middle and last 8 bytes */
	__u32 length, width; /* in characters; the bytes of each, or 0 if there is no text */
	__u64 id;	     /* it differs for each script of a process */
};

static inline __u64 text_fingerprint(__u64 first, __u64 middle, __u64 last)
{
	return first + 3 * middle + 5 * last;
}

/* It is followed by its parts, each padded to a multiple of 8 bytes. */
struct function_definition {
	__u64 key; /* a hash of the rest, and of the process's user */
	__s32 first_line;
	__u8 language, minor_version;
	__u8 is_singleton; /* a Ruby method of the class itself */
	__u8 without_name; /* an enum nameless_code */
	__u8 is_site;
	__u8 unused[3];
	/* The bytes in each character of a string; 0 for a text that is bytes already. */
	__u8 widths[DEFINITION_PARTS];
	__u16 sizes[DEFINITION_PARTS];
	struct script_text text;
};
