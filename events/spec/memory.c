#include "events/spec/memory.h"

#include "events/spec/parse.h"
#include "libbase/buf.h"
#include "libbase/text/text.h"

void memory_events_find(const struct pmus *pmus, struct event_list *out)
{
	scoped(buf_release) struct buf list = { 0 };

	vec_each(pmu, pmus) {
		scoped(free_pointer) char *loads =
			pmu->is_core ? pmu_read(pmus, pmu, "events", "mem-loads") : NULL;
		scoped(free_pointer) char *stores =
			loads ? pmu_read(pmus, pmu, "events", "mem-stores") : NULL;

		/* Loads under 30 cycles are left out: the core's own caches served them. */
		if (loads)
			buf_printf(&list, ",%s/mem-loads,ldlat=30/pp", pmu->name);
		if (stores)
			buf_printf(&list, ",%s/mem-stores/pp", pmu->name);
		if (streq(pmu->name, "ibs_op"))
			buf_puts(&list, ",ibs_op//");
		if (text_after(pmu->name, "arm_spe"))
			buf_printf(&list, ",%s/load_filter=1,store_filter=1,jitter=1/", pmu->name);
	}
	if (list.len && failed(events_parse(pmus, buf_text(&list) + 1, out)))
		out->len = 0;
}
