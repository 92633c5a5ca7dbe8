#include "daemon/proc/memory.h"

#include <sys/uio.h>

bool memory_read(uint32_t pid, uint64_t address, void *to, size_t size)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr)
	const struct iovec theirs = { (void *)(uintptr_t)address, size };

	return process_vm_readv((pid_t)pid, &(struct iovec){ to, size }, 1, &theirs, 1, 0) ==
	       (ssize_t)size;
}
