/* Access checks. Under sudo, a binary must not expose files that its owner could not read. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#define OWNER_UNKNOWN ((uid_t)-1)

/* Whether that user could open the file by its path. For OWNER_UNKNOWN, whether anyone could. */
bool file_readable_by(int fd, uid_t user);
