#include "libbase/os/sysctl.h"

#include "libbase/os/file.h"

long kernel_sysctl(const char *name, long fallback)
{
	scoped(free_pointer) char *path = eformat("/proc/sys/kernel/%s", name);
	scoped(buf_release) struct buf text = { 0 };

	if (failed(file_read(AT_FDCWD, path, 64, &text)))
		return fallback;
	return strtol(buf_text(&text), NULL, 10);
}
