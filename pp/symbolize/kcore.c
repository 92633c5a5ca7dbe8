#include "pp/symbolize/kcore.h"

#include <link.h>
#include <sys/mman.h>

#include "libbase/os/file.h"
#include "libimage/running/kernel.h"

#define KCORE "/proc/kcore"

typedef ElfW(Ehdr) file_header;
typedef ElfW(Phdr) segment_header;

static struct error *find_text(int kcore, const file_header *header, uint64_t base, uint64_t size,
			       uint64_t *offset)
{
	scoped(buf_release) struct buf bytes = { 0 };
	segment_header segment;

	TRY(fd_read_at(kcore, header->e_phoff, header->e_phnum * sizeof(segment), &bytes));
	for (struct cursor c = cursor_of(&bytes); cursor_left(&c);) {
		cursor_copy(&c, &segment, sizeof(segment));
		uint64_t into = base - segment.p_vaddr;

		*offset = segment.p_offset + into;
		if (segment.p_type == PT_LOAD && into < segment.p_filesz &&
		    size <= segment.p_filesz - into)
			return NULL;
	}
	return error_failed(KCORE " does not hold the kernel's text");
}

static struct error *copy_text(int kcore, uint64_t base, uint64_t size, struct buf *out)
{
	file_header header;
	segment_header text = { .p_type = PT_LOAD,
				.p_flags = PF_R | PF_X,
				.p_offset = sizeof(header) + sizeof(text),
				.p_filesz = size,
				.p_memsz = size };
	uint64_t offset = 0;

	if (pread(kcore, &header, sizeof(header), 0) != sizeof(header) ||
	    header.e_phentsize != sizeof(text))
		return error_failed(KCORE " is not in this program's format");
	TRY(find_text(kcore, &header, base, size, &offset));
	header.e_type = ET_EXEC;
	header.e_phoff = sizeof(header);
	header.e_phnum = 1;
	buf_put(out, &header, sizeof(header));
	buf_put(out, &text, sizeof(text));
	return fd_read_at(kcore, offset, size, out);
}

struct error *kcore_snapshot(const char *id, int *out, struct symtab *symbols)
{
	scoped(image_facts_release) struct image_facts facts = { 0 };
	scoped(buf_release) struct buf bytes = { 0 };
	char running[IMAGE_ID_TEXT];

	kernel_identify(running, &facts);
	if (!streq(running, id))
		return error_failed("another kernel is running now");
	scoped(fd_close) int kcore = open(KCORE, O_RDONLY | O_CLOEXEC);

	if (kcore < 0)
		return error_os(errno, "cannot read " KCORE);
	/* Take the bounds from the running kernel, never from a database. */
	TRY(kernel_read_symbols(KALLSYMS, &facts, symbols));
	TRY(copy_text(kcore, kernel_base(KALLSYMS), facts.segments.at->size, &bytes));
	scoped(fd_close) int copy = memfd_create("everprof-kernel", MFD_CLOEXEC);

	TRY(fd_write_all(copy, bytes.data, bytes.len));
	*out = fd_take(&copy);
	return NULL;
}
