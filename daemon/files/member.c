#include "daemon/files/member.h"

#include <elf.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include "libbase/os/file.h"

#define ALIGNMENT 4096		 /* of a member, or it could not be mapped */
#define FARTHEST_CODE (64 << 20) /* from the start of its member */

/* Returns the size of the ELF file that begins at `offset`, up to `most`; or 0 if none does. */
static uint64_t size_at(int fd, uint64_t offset, uint64_t most)
{
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (pread(fd, &header, sizeof(header), (off_t)offset) != sizeof(header) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return 0;
	/* Linkers put the section headers last. */
	uint64_t end = header.wide.e_ident[EI_CLASS] == ELFCLASS64
			       ? header.wide.e_shoff + header.wide.e_shnum * sizeof(Elf64_Shdr)
			       : header.narrow.e_shoff + header.narrow.e_shnum * sizeof(Elf32_Shdr);

	return end && end < most ? end : most;
}

bool member_find(int fd, uint64_t file_size, uint64_t offset, struct member *out)
{
	*out = (struct member){ 0 };
	if (size_at(fd, 0, file_size))
		return true;
	for (uint64_t at = offset / ALIGNMENT * ALIGNMENT;
	     at && at < file_size && offset - at <= FARTHEST_CODE; at -= ALIGNMENT) {
		uint64_t size = size_at(fd, at, file_size - at);

		if (size > offset - at)
			*out = (struct member){ at, size };
		if (size)
			break;
	}
	return out->size;
}

bool is_whole_elf(int fd, uint64_t file_size)
{
	return size_at(fd, 0, file_size + 1) - 1 < file_size;
}

int member_extract(int fd, struct member member)
{
	scoped(fd_close) int copy = memfd_create("everprof-member", MFD_CLOEXEC);
	uint64_t end = member.offset + member.size;

	for (off_t at = (off_t)member.offset; (uint64_t)at < end;) {
		if (sendfile(copy, fd, &at, end - (uint64_t)at) <= 0)
			return -1;
	}
	return fd_take(&copy);
}
