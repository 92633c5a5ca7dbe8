#include "libimage/jit/serve.h"

struct error *jit_serve(int fd, struct cursor body, struct buf *reply)
{
	(void)fd;
	(void)body;
	(void)reply;
	return error_corrupt("this worker reads no JIT files");
}
