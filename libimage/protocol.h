/* Messages between a client and its worker, over a stream socket: a 32-bit code, a 32-bit length,
 * the body, and at most one descriptor. Numbers in bodies are varints.
 *
 * The first socket carries only further sockets, one for each image. Requests go over those.
 * The code that comes with such a socket is the most KB of memory for that image, or 0. */
#pragma once

#include "libbase/cursor.h"

#define WORKER_SOCKET 0 /* the worker's end is its standard input */
#define LARGEST_MESSAGE ((size_t)512 << 20)

enum request {
	/* Carries the descriptor of a binary. Replies with its image_facts. */
	REQUEST_OPEN,
	/* Carries the descriptor of a debug file. The body has a build id and a CRC. The file must
	 * match the build id, or the CRC if the id is empty. Replies with the file's
	 * image_facts. */
	REQUEST_ATTACH,
	/* Does nothing. */
	REQUEST_PING,
	/* For the kernel or a module, once its files are open. The body has a symtab of the sampled
	 * symbols. Later requests use the same addresses as that symtab. */
	REQUEST_PLACE,
	/* Replies with a symtab. A non-empty body selects OProfile's rules, unless an earlier
	 * request has already loaded the symbols. */
	REQUEST_SYMBOLS,
	/* Replies with a symtab of the functions in .eh_frame, without names. */
	REQUEST_BOUNDS,
	/* The body has a count and ascending addresses, as differences. Replies with the files that
	 * their lines need, each (enum supplement, id, path, directory). */
	REQUEST_WANTS,
	/* Carries the descriptor of a file that REQUEST_WANTS listed. The body has its enum
	 * supplement. */
	REQUEST_SUPPLY,
	/* The body has addresses as above, and an enum line_detail. Replies with a
	 * string pool; a count of files, each (path, MD5); a count of lines, each (file, line, the
	 * line into which it was inlined, function, its first line, discriminator); and the line of
	 * each address. Lines are numbered from 1; 0 is none. */
	REQUEST_LINES,
	/* The body has a start, a size and an enum syntax. Replies with (size, text) for each
	 * instruction. */
	REQUEST_DISASSEMBLE,
	/* The body has names. Replies with each demangled, or empty if it is not mangled. */
	REQUEST_DEMANGLE,
	/* Carries the descriptor of a perf map or jitdump; see libimage/jit/. */
	REQUEST_JIT,
	/* Replies with the unwind table. With a non-empty body, it is made without the symbols. */
	REQUEST_UNWIND,
	/* The body has a name. Replies with how many functions and variables have it, and the
	 * first one's address, size and enum definition_kind. */
	REQUEST_LOOK_UP,
	/* The body has an address and a size. Replies with the members of a struct excerpt. */
	REQUEST_EXCERPT,
	/* The body has addresses as above. Replies with (variable, path, offset) for each. */
	REQUEST_VARIABLES,
	/* Replies with a struct interpreter. */
	REQUEST_INTERPRETER,
	/* Replies with a symtab of the functions, as BOLT calls them. */
	REQUEST_BOLT_NAMES,
	REQUEST_COUNT
};

/* A file to which DWARF refers. */
enum supplement {
	SUPPLEMENT_SHARED, /* dwz's file of parts that several binaries share */
	SUPPLEMENT_SPLIT,  /* a .dwo, or a .dwp that packs many */
	SUPPLEMENT_COUNT
};

enum definition_kind {
	DEFINES_DATA,
	DEFINES_CODE,
	DEFINES_THREAD_LOCAL,
	DEFINITION_KINDS
};

enum line_detail {
	LINES_PLAIN,
	LINES_NAMED,	    /* with the names of inlined functions, and first lines */
	LINES_FOR_COMPILER, /* with linkage names, first lines and discriminators */
};

enum syntax {
	SYNTAX_OWN,
	SYNTAX_OBJDUMP,
	SYNTAX_OBJDUMP_INTEL,
};

enum reply {
	REPLY_DONE,
	REPLY_REFUSED, /* the body has the reason */
};

/* `deadline` is on the monotonic clock; 0 waits for ever. `fd` is -1 for none. */
MUST_USE struct error *message_send(int socket, uint32_t code, const struct buf *body, int fd,
				    int64_t deadline);
/* With `fd` NULL, no descriptor is accepted. */
MUST_USE struct error *message_receive_up_to(int socket, size_t largest, uint32_t *code,
					     struct buf *body, int *fd, int64_t deadline);

MUST_USE static inline struct error *message_receive(int socket, uint32_t *code, struct buf *body,
						     int *fd, int64_t deadline)
{
	return message_receive_up_to(socket, LARGEST_MESSAGE, code, body, fd, deadline);
}
