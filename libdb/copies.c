#include "libdb/copies.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

#include "libbase/file.h"

#define LARGEST_COPY (INT64_C(8) << 30)
#define PIECE (256 << 10)

/* Takes over `packed`. */
static int inflate_to_memory(int packed)
{
	scoped(fd_close) int plain = memfd_create("everprof-copy", MFD_CLOEXEC);
	scoped(free_pointer) void *piece = erealloc(NULL, PIECE, 1);
	struct stat st;
	gzFile in = fstat(packed, &st) == 0 ? gzdopen(packed, "r") : NULL;
	int64_t size = 0;
	int got;

	if (!in) {
		close(packed);
		return -1;
	}
	while ((got = gzread(in, piece, PIECE)) > 0 && (size += got) <= LARGEST_COPY &&
	       !failed(fd_write_all(plain, piece, (size_t)got)))
		continue;
	if (gzclose(in) != Z_OK || got)
		return -1;
	futimens(plain, (struct timespec[]){ st.st_mtim, st.st_mtim });
	return fd_take(&plain);
}

int db_copy_open(int db, const char *id, const char *name)
{
	scoped(free_pointer) char *plain = eformat("images/%s/%s", id, name);
	scoped(free_pointer) char *packed = eformat("%s.gz", plain);
	int fd = file_open_regular(db, plain);

	if (fd >= 0)
		return fd;
	fd = file_open_regular(db, packed);
	return fd < 0 ? -1 : inflate_to_memory(fd);
}
