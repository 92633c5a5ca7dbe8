/* everprof-worker: answers a client's questions about binaries, from inside a sandbox. */
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>

#include "libbase/os/file.h"
#include "libimage/elf/describe.h"
#include "libimage/elf/placement.h"
#include "libimage/elf/symbols.h"
#include "libimage/jit/serve.h"
#include "libimage/protocol.h"
#include "libimage/unwind/compile.h"
#include "libimage/worker/bolt_names.h"
#include "libimage/worker/bounds.h"
#include "libimage/worker/disassemble.h"
#include "libimage/worker/dwarf/files.h"
#include "libimage/worker/dwarf/lines.h"
#include "libimage/worker/find_interpreter.h"
#include "libimage/worker/lookup.h"
#include "libimage/worker/objdump.h"
#include "libimage/worker/sandbox.h"
#include "libimage/worker/variables.h"

struct call {
	struct image *image;
	struct cursor body;
	int fd;
	struct buf reply;
};

static struct error *on_open(struct call *call)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };

	if (call->image->code.elf)
		return error_corrupt("an image is open already");
	TRY(elf_file_open(&call->image->code, fd_take(&call->fd)));
	elf_file_describe(&call->image->code, &facts);
	image_facts_encode(&facts, &call->reply);
	return NULL;
}

static struct error *on_attach(struct call *call)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(elf_file_close) struct elf_file file = { 0 };
	const char *build_id = cursor_string(&call->body);
	uint64_t crc = cursor_varint(&call->body);

	TRY(elf_file_open(&file, fd_take(&call->fd)));
	elf_file_describe(&file, &facts);
	if (elf_file_is_cut_short(&file))
		return error_corrupt("it is cut short");
	if (*build_id && !streq(build_id, facts.build_id))
		return error_corrupt("its build id differs");
	if (!*build_id && crc != elf_file_crc(&file))
		return error_corrupt("its checksum is not the one that the binary names");
	image_facts_encode(&facts, &call->reply);
	if (!(facts.flags & (IMAGE_ALL_SYMBOLS | IMAGE_HAS_LINES)))
		return NULL;
	symtab_release(&call->image->symbols);
	call->image->debug_info = NULL;
	call->image->debug = file;
	file = (struct elf_file){ 0 };
	return NULL;
}

static struct error *on_symbols(struct call *call)
{
	if (!call->image->code.elf && !call->image->debug.elf)
		return error_corrupt("no file is open");
	call->image->is_classic = cursor_left(&call->body);
	const struct symtab *symbols = symbols_of(call->image);
	scoped(symtab_release) struct symtab moved = { 0 };
	uint64_t bias = call->image->bias;

	vec_each(symbol, &symbols->symbols) {
		if (bias && symbol->start >= bias)
			symtab_add(&moved, symbol->start - bias, symbol->size,
				   symtab_name(symbols, symbol));
	}
	symtab_encode(bias ? &moved : symbols, &call->reply);
	return NULL;
}

static struct error *on_bounds(struct call *call)
{
	scoped(symtab_release) struct symtab bounds = { 0 };

	bounds_read(&call->image->code, &bounds);
	symtab_encode(&bounds, &call->reply);
	return NULL;
}

static struct error *on_bolt_names(struct call *call)
{
	scoped(symtab_release) struct symtab names = { 0 };

	bolt_names_read(call->image, &names);
	symtab_encode(&names, &call->reply);
	return NULL;
}

static struct error *on_place(struct call *call)
{
	scoped(symtab_release) struct symtab known = { 0 };

	TRY(symtab_decode(&known, &call->body));
	return placement_settle(call->image, &known);
}

/* Answers the three requests whose body starts with addresses. */
static struct error *on_addresses(struct call *call, enum request request)
{
	size_t count = cursor_count(&call->body);
	scoped(free_pointer) uint64_t *addresses = ecalloc(count, sizeof(*addresses));
	uint64_t address = call->image->bias;

	for (size_t i = 0; i < count; i++)
		addresses[i] = address += cursor_varint(&call->body);
	if (request == REQUEST_WANTS)
		return lines_list_wants(call->image, addresses, count, &call->reply);
	if (request == REQUEST_LINES)
		return lines_find(call->image, addresses, count,
				  (enum line_detail)cursor_byte(&call->body), &call->reply);
	variables_find(call->image, addresses, count, &call->reply);
	return NULL;
}

static struct error *on_disassemble(struct call *call)
{
	uint64_t start = cursor_varint(&call->body);
	uint64_t size = cursor_varint(&call->body);

	return disassemble(call->image, start, size, (enum syntax)cursor_varint(&call->body),
			   &call->reply);
}

static struct error *on_excerpt(struct call *call)
{
	uint64_t start = cursor_varint(&call->body);

	return objdump_excerpt(call->image, start, cursor_varint(&call->body), &call->reply);
}

static struct error *on_demangle(struct call *call)
{
	while (cursor_left(&call->body)) {
		scoped(free_pointer) char *readable = symbol_demangle(cursor_string(&call->body));

		buf_string(&call->reply, readable ? readable : "");
	}
	return NULL;
}

static struct error *on_interpreter(struct call *call)
{
	struct interpreter found;

	find_interpreter(call->image, &found);
	buf_put(&call->reply, &found, sizeof(found));
	return NULL;
}

static struct error *answer(struct call *call, enum request request)
{
	struct image *image = call->image;

	switch (request) {
	case REQUEST_OPEN:
		return on_open(call);
	case REQUEST_ATTACH:
		return on_attach(call);
	case REQUEST_PLACE:
		return on_place(call);
	case REQUEST_SYMBOLS:
		return on_symbols(call);
	case REQUEST_BOUNDS:
		return on_bounds(call);
	case REQUEST_BOLT_NAMES:
		return on_bolt_names(call);
	case REQUEST_WANTS:
	case REQUEST_LINES:
	case REQUEST_VARIABLES:
		return on_addresses(call, request);
	case REQUEST_DISASSEMBLE:
		return on_disassemble(call);
	case REQUEST_EXCERPT:
		return on_excerpt(call);
	case REQUEST_DEMANGLE:
		return on_demangle(call);
	case REQUEST_JIT:
		return jit_serve(call->fd, call->body, &call->reply);
	case REQUEST_SUPPLY:
		TRY(debug_info_open(image));
		return debug_info_supply(image->debug_info,
					 (enum supplement)cursor_varint(&call->body),
					 fd_take(&call->fd));
	case REQUEST_UNWIND:
		if (!image->code.elf)
			return error_corrupt("no file is open");
		unwind_compile(&image->code, &image->debug,
			       cursor_left(&call->body) ? &(struct symtab){ 0 } : symbols_of(image),
			       &call->reply);
		return NULL;
	case REQUEST_LOOK_UP:
		lookup_symbol(image, cursor_string(&call->body), &call->reply);
		return NULL;
	case REQUEST_INTERPRETER:
		return on_interpreter(call);
	case REQUEST_PING:
	case REQUEST_COUNT:
		break;
	}
	return NULL;
}

static bool serve_one(struct image *image)
{
	scoped(buf_release) struct buf body = { 0 };
	struct call call = { .image = image, .fd = -1 };
	uint32_t request = REQUEST_COUNT;

	if (failed(message_receive(WORKER_SOCKET, &request, &body, &call.fd, 0)) ||
	    request >= REQUEST_COUNT)
		return false;
	call.body = cursor_of(&body);
	struct error *err = answer(&call, request);

	if (err) {
		call.reply.len = 0;
		buf_string(&call.reply, err->text);
	}
	enum reply code = failed(err) ? REPLY_REFUSED : REPLY_DONE;
	bool sent = !failed(message_send(WORKER_SOCKET, code, &call.reply, -1, 0));

	fd_close(&call.fd);
	buf_release(&call.reply);
	return sent;
}

static void serve_image(int socket, uint64_t memory)
{
	struct image image = { 0 };

	/* dup2() also closes the child's copy of the parent's control socket. */
	if (dup2(socket, WORKER_SOCKET) < 0 || close(socket) != 0 ||
	    failed(sandbox_tighten(memory)))
		return;
	while (serve_one(&image))
		continue;
}

static sigset_t child_signal;

/* A child that hangs on its file cannot die yet, and must not hold up the next one. It runs no more
 * of its own code, and is reaped later. */
static void end_child(pid_t child)
{
	kill(child, SIGKILL);
	for (pid_t ended; (ended = waitpid(-1, NULL, WNOHANG)) != child && ended >= 0;) {
		if (!ended &&
		    sigtimedwait(&child_signal, NULL, &(struct timespec){ .tv_sec = 1 }) < 0)
			return;
	}
}

/* The parent never sees a file. For each socket that it receives, it kills its last child and forks
 * another, so a file that exploits one child cannot affect the next image's names. */
static void fork_for_each_image(void)
{
	scoped(buf_release) struct buf body = { 0 };
	uint32_t code = 0;

	for (pid_t child = 0;;) {
		scoped(fd_close) int socket = -1;

		error_free(message_receive(WORKER_SOCKET, &code, &body, &socket, 0));
		if (child > 0)
			end_child(child);
		if (socket < 0)
			return;
		child = fork();
		if (!child) {
			serve_image(fd_take(&socket), (uint64_t)code << 10);
			return;
		}
	}
}

int main(void)
{
	struct stat st;

	if (fstat(WORKER_SOCKET, &st) != 0 || !S_ISSOCK(st.st_mode)) {
		fputs("everprof-worker: Everprof starts this program itself; see everprof(1)\n",
		      stderr);
		return 2;
	}
	memory_prefer_reuse();
	elf_version(EV_CURRENT);
	signal(SIGCHLD, SIG_DFL); /* the client may have ignored it */
	sigemptyset(&child_signal);
	sigaddset(&child_signal, SIGCHLD);
	sigprocmask(SIG_BLOCK, &child_signal, NULL);
	if (failed(sandbox_enter()))
		return 1;
	fork_for_each_image();
	_exit(0); /* exit handlers would need system calls that the sandbox refuses */
}
