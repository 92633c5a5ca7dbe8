#include "libimage/interpreter.h"

struct error *image_interpreter(struct worker *worker, struct interpreter *out)
{
	struct cursor reply;

	TRY(worker_call(worker, REQUEST_INTERPRETER, NULL, -1, &reply));
	cursor_copy(&reply, out, sizeof(*out));
	if (out->language >= LANGUAGE_COUNT)
		return error_corrupt("the worker names an unknown language");
	return cursor_check(&reply, "interpreter");
}
