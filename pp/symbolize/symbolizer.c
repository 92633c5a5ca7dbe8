#include "pp/symbolize/symbolizer.h"

void symbolizer_release(struct symbolizer *symbolizer)
{
	worker_stop(&symbolizer->worker);
	debuginfod_release(&symbolizer->debuginfod);
	used_files_release(&symbolizer->used);
	texts_release(&symbolizer->reasons);
}
