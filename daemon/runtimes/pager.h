/* Has the pages mapped that the walker could not read. A fork starts without any page of shared
 * memory, and may run a function from OPcache for ever without touching its name. Reading one byte
 * from outside maps the page, and does not stop the process. Use from one thread. */
#pragma once

#include "libbase/util.h"

struct pager;

NOT_NULL struct pager *pager_new(void);
/* Accepts NULL. Returns false, and frees nothing, if a thread is stuck. */
bool pager_free(struct pager *pager);
/* Never blocks. It ignores a request that it has had lately, and those past a fixed rate. */
void pager_request(struct pager *pager, uint32_t pid, uint64_t address, int64_t now);
