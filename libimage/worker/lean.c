/* What everprof-worker-lean has in place of the code that uses libbfd and libopcodes. Relocating
 * those takes most of a worker's memory, and most of the time of its start. Clients send the lean
 * worker only x86-64 files, whose stubs are decoded without libbfd. */
#include "libimage/elf/linkage.h"
#include "libimage/worker/disassemble.h"
#include "libimage/worker/objdump.h"

static struct error *refuse(void)
{
	return error_corrupt("the lean worker cannot disassemble");
}

void linkage_each_stub(struct image *image, stub_fn *take, void *context)
{
	(void)image, (void)take, (void)context;
}

struct error *disassemble(struct image *image, uint64_t start, uint64_t size, enum syntax syntax,
			  struct buf *reply)
{
	(void)image, (void)start, (void)size, (void)syntax, (void)reply;
	return refuse();
}

struct error *objdump_excerpt(struct image *image, uint64_t address, uint64_t size,
			      struct buf *reply)
{
	(void)image, (void)address, (void)size, (void)reply;
	return refuse();
}
