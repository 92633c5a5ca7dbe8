/* Asks the kernel which device and inode its mapping records give for a file. */
#pragma once

#include "events/record/record.h"

/* Maps the file for a moment, and reads the resulting mapping record. Returns false if there was
 * none. */
bool mapping_probe(int fd, struct mapping *out);
