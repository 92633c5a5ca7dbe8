#include "events/spec/vendor.h"

#ifndef HAVE_PERFMON_PFMLIB_PERF_EVENT_H

const char *vendor_missing_hint(void)
{
	return "for the processor maker's names, build Everprof with libpfm4-dev";
}

struct error *vendor_encode(const char *name, const struct pmus *pmus, struct event *out)
{
	(void)name, (void)pmus;
	out->encoding_count = 0;
	return NULL;
}

void vendor_list(struct texts *pairs)
{
	(void)pairs;
}

#else

#include <perfmon/pfmlib_perf_event.h>

#include "libbase/os/dynamic.h"
#include "libbase/text/text.h"

#define EACH_FUNCTION(DO)       \
	DO(initialize)          \
	DO(strerror)            \
	DO(get_pmu_info)        \
	DO(get_event_next)      \
	DO(get_event_info)      \
	DO(get_event_attr_info) \
	DO(get_os_event_encoding)
#define DECLARE(name) __typeof__(pfm_##name) *name;

/* This is global because libpfm4 keeps its own state for the whole process. */
static struct {
	EACH_FUNCTION(DECLARE)
	bool was_tried, is_ready;
} pfm;

const char *vendor_missing_hint(void)
{
	if (!pfm.was_tried) {
		pfm.was_tried = true;
		pfm.is_ready = dynamic_load(&pfm, "libpfm.so.4", "pfm_", EACH_FUNCTION) &&
			       pfm.initialize() == PFM_SUCCESS;
	}
	return pfm.is_ready ? NULL : "for the processor maker's names, install libpfm4";
}

/* Steps to the next PMU of this machine. Start `id` at PFM_PMU_NONE. */
static bool next_pmu(int *id, pfm_pmu_info_t *info)
{
	/* The library at run time may know more PMUs than the header that we were built with. */
	while (!vendor_missing_hint() && ++*id < 4 * PFM_PMU_MAX) {
		*info = (pfm_pmu_info_t){ .size = sizeof(*info) };
		if (pfm.get_pmu_info((pfm_pmu_t)*id, info) == PFM_SUCCESS && info->is_present &&
		    info->type != PFM_PMU_TYPE_OS_GENERIC)
			return true;
	}
	return false;
}

static void list_masks(const pfm_event_info_t *event, struct texts *pairs)
{
	for (int i = 0; i < event->nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (pfm.get_event_attr_info(event->idx, i, PFM_OS_PERF_EVENT, &mask) !=
			    PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		text_lower(*vec_add(pairs, eformat("%s:%s", event->name, mask.name)));
		texts_add(pairs, "%s", mask.desc ? mask.desc : "");
	}
}

void vendor_list(struct texts *pairs)
{
	pfm_pmu_info_t pmu;

	for (int id = PFM_PMU_NONE; next_pmu(&id, &pmu);) {
		for (int at = pmu.first_event; at >= 0; at = pfm.get_event_next(at)) {
			pfm_event_info_t event = { .size = sizeof(event) };

			if (pfm.get_event_info(at, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
				continue;
			text_lower(*vec_add(pairs, estrdup(event.name)));
			texts_add(pairs, "%s", event.desc ? event.desc : "");
			list_masks(&event, pairs);
		}
	}
}

static struct error *explain(const char *name, int code)
{
	scoped(texts_release) struct texts pairs = { 0 };
	scoped(buf_release) struct buf masks = { 0 };
	const char *bare = strstr(name, "::") ? strstr(name, "::") + 2 : name;
	size_t len = strcspn(bare, ":.");
	struct error *err = error_usage("%s", pfm.strerror(code));

	vendor_list(&pairs);
	for (size_t i = 0; i < pairs.len && masks.len < 400; i += 2) {
		if (strncasecmp(pairs.at[i], bare, len) == 0 && pairs.at[i][len] == ':')
			buf_printf(&masks, "%s%s", masks.len ? ", " : "", pairs.at[i] + len + 1);
	}
	return masks.len ? error_remedy(err, "its unit masks include %s", buf_text(&masks))
			 : error_remedy(err, "it has no unit masks");
}

static void add_encoding(const struct perf_event_attr *attr, bool is_core, const struct pmus *pmus,
			 struct event *out)
{
	struct encoding encoding = { .type = attr->type };

	vec_each(pmu, pmus) {
		if (pmu->type == attr->type)
			encoding = pmu_encoding(pmu);
	}
	encoding.config[0] = attr->config;
	encoding.config[1] = attr->config1;
	encoding.config[2] = attr->config2;
	/* Keep one encoding for each type of core. Of several devices, keep only the first. */
	for (size_t i = 0; i < out->encoding_count; i++) {
		if (out->encodings[i].type == encoding.type || !is_core || !*encoding.pmu ||
		    out->kind != EVENT_HARDWARE)
			return;
	}
	out->kind = is_core ? EVENT_HARDWARE : EVENT_DEVICE;
	out->encodings[out->encoding_count++] = encoding;
}

struct error *vendor_encode(const char *name, const struct pmus *pmus, struct event *out)
{
	const char *parting = strstr(name, "::");
	int refusal = PFM_ERR_NOTFOUND;
	pfm_pmu_info_t pmu;

	out->encoding_count = 0;
	for (int id = PFM_PMU_NONE; out->encoding_count < MAX_CORE_TYPES && next_pmu(&id, &pmu);) {
		scoped(free_pointer) char *whole =
			eformat("%s::%s", pmu.name, parting ? parting + 2 : name);
		struct perf_event_attr attr = { .size = sizeof(attr) };
		pfm_perf_encode_arg_t argument = { .attr = &attr, .size = sizeof(argument) };

		if (parting && strcasecmp(whole, name) != 0)
			continue;
		int code = pfm.get_os_event_encoding(whole, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT,
						     &argument);

		if (code == PFM_SUCCESS) {
			add_encoding(&attr, pmu.type == PFM_PMU_TYPE_CORE, pmus, out);
			if (attr.exclude_user != attr.exclude_kernel)
				out->modifiers |= attr.exclude_user ? ONLY_KERNEL : ONLY_USER;
		} else if (refusal == PFM_ERR_NOTFOUND) {
			refusal = code;
		}
	}
	return out->encoding_count || refusal == PFM_ERR_NOTFOUND ? NULL : explain(name, refusal);
}

#endif
