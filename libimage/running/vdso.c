#include "libimage/running/vdso.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "libbase/os/file.h"

#define LARGEST_VDSO (1 << 20)
#define OUR_CLASS (sizeof(void *) == 8 ? ELFCLASS64 : ELFCLASS32)

bool vdso_is_like_ours(uint64_t address)
{
	return (address > UINT32_MAX) == (OUR_CLASS == ELFCLASS64);
}

static int as_file(const void *bytes, size_t len)
{
	scoped(fd_close) int fd = memfd_create("vdso", MFD_CLOEXEC);

	return fd < 0 || failed(fd_write_all(fd, bytes, len)) ? -1 : fd_take(&fd);
}

int vdso_open_ours(void)
{
	/* NOLINTNEXTLINE(performance-no-int-to-ptr) */
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);

	/* The section headers come last. */
	return header ? as_file(header,
				header->e_shoff + (size_t)header->e_shnum * header->e_shentsize)
		      : -1;
}

static bool contains(const struct buf *bytes, const char *text)
{
	return memmem(bytes->data, bytes->len, text, strlen(text)) != NULL;
}

int vdso_open_theirs(uint32_t tid, uint64_t start, uint64_t size)
{
	scoped(free_pointer) char *path = eformat("/proc/%u/mem", tid);
	scoped(fd_close) int memory = open(path, O_RDONLY | O_CLOEXEC);
	scoped(buf_release) struct buf bytes = { 0 };

	if (memory < 0 || size < EI_NIDENT || size > LARGEST_VDSO ||
	    failed(fd_read_at(memory, start, size, &bytes)))
		return -1;
	/* The process may have called exec since, and have a library there. */
	if (memcmp(bytes.data, ELFMAG, SELFMAG) != 0 || bytes.data[EI_CLASS] == OUR_CLASS ||
	    !(contains(&bytes, "linux-gate.so.1") || contains(&bytes, "linux-vdso")))
		return -1;
	return as_file(bytes.data, bytes.len);
}
