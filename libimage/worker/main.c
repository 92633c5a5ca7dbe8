/* everprof-worker: answers a client's questions about binaries, from inside a sandbox. */
#include <stdio.h>
#include <sys/stat.h>

#include "libbase/file.h"
#include "libimage/jit/serve.h"
#include "libimage/protocol.h"
#include "libimage/worker/disassemble.h"
#include "libimage/worker/lines.h"
#include "libimage/worker/linkage.h"
#include "libimage/worker/sandbox.h"
#include "libimage/worker/symbols.h"

struct call {
	struct image *image;
	struct cursor body;
	int fd;
	struct buf reply;
};

static void forget_debug_file(struct image *image)
{
	lines_close(image);
	symtab_release(&image->symbols);
	elf_file_close(&image->debug);
}

static struct error *on_close(struct call *call)
{
	forget_debug_file(call->image);
	linkage_close(call->image);
	elf_file_close(&call->image->code);
	return NULL;
}

static struct error *on_open(struct call *call)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };

	TRY(on_close(call));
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
	if (*build_id && !streq(build_id, facts.build_id))
		return error_corrupt("its build id differs");
	if (!*build_id && crc != elf_file_crc(&file))
		return error_corrupt("its checksum is not the one that the binary names");
	forget_debug_file(call->image);
	call->image->debug = file;
	file.elf = NULL;
	image_facts_encode(&facts, &call->reply);
	return NULL;
}

static struct error *on_symbols(struct call *call)
{
	if (!call->image->code.elf && !call->image->debug.elf)
		return error_corrupt("no file is open");
	symtab_encode(symbols_of(call->image), &call->reply);
	return NULL;
}

static struct error *on_lines(struct call *call)
{
	size_t count = cursor_count(&call->body);
	scoped(free_pointer) uint64_t *addresses = ecalloc(count, sizeof(*addresses));

	for (size_t i = 0; i < count; i++)
		addresses[i] = (i ? addresses[i - 1] : 0) + cursor_varint(&call->body);
	TRY(cursor_check(&call->body, "request"));
	return lines_find(call->image, addresses, count, &call->reply);
}

static struct error *on_disassemble(struct call *call)
{
	uint64_t start = cursor_varint(&call->body);

	return disassemble(call->image, start, cursor_varint(&call->body), &call->reply);
}

static struct error *on_demangle(struct call *call)
{
	while (cursor_left(&call->body)) {
		scoped(free_pointer) char *readable = symbol_demangle(cursor_string(&call->body));

		buf_string(&call->reply, readable ? readable : "");
	}
	return NULL;
}

static struct error *on_jit(struct call *call)
{
	return jit_serve(call->fd, call->body, &call->reply);
}

static struct error *(*const handlers[REQUEST_COUNT])(struct call *call) = {
	[REQUEST_OPEN] = on_open,	  [REQUEST_ATTACH] = on_attach,
	[REQUEST_CLOSE] = on_close,	  [REQUEST_SYMBOLS] = on_symbols,
	[REQUEST_LINES] = on_lines,	  [REQUEST_DISASSEMBLE] = on_disassemble,
	[REQUEST_DEMANGLE] = on_demangle, [REQUEST_JIT] = on_jit,
};

static bool serve_one(struct image *image)
{
	scoped(buf_release) struct buf body = { 0 };
	struct call call = { .image = image, .fd = -1 };
	uint32_t request = REQUEST_COUNT;

	if (failed(message_receive(WORKER_SOCKET, &request, &body, &call.fd, 0)) ||
	    request >= REQUEST_COUNT)
		return false;
	call.body = cursor_of(&body);
	struct error *err = handlers[request](&call);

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

int main(void)
{
	struct image image = { 0 };
	struct stat st;

	if (fstat(WORKER_SOCKET, &st) != 0 || !S_ISSOCK(st.st_mode)) {
		fputs("everprof-worker: Everprof starts this program itself; see everprof(1)\n",
		      stderr);
		return 2;
	}
	memory_prefer_reuse();
	elf_version(EV_CURRENT);
	if (failed(sandbox_enter()))
		return 1;
	while (serve_one(&image))
		continue;
	_exit(0); /* exit handlers would need system calls that the sandbox refuses */
}
