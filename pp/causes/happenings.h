/* Finds what happened on a machine, such as deploys and reboots, as far as its samples show. */
#pragma once

#include "pp/causes/services.h"

#define HAPPENINGS_KEYS (BY_TIME | BY_APP | BY_CGROUP | BY_IMAGE)

enum happening_kind {
	HAPPENED_MARK,
	HAPPENED_GAP,
	HAPPENED_REBOOT,
	HAPPENED_KERNEL,
	/* The rest concern one file or service. */
	HAPPENED_REPLACED,
	HAPPENED_NEW_BUILD, /* runs alongside the old build */
	HAPPENED_APPEARED,
	HAPPENED_ENDED,
};

struct happening {
	enum happening_kind kind;
	int64_t start, end;
	char *subject; /* a mark, a path or a unit; may be empty */
	char *text;
};

/* A list in order of time. A zeroed struct is an empty list. */
struct happenings {
	struct happening *at;
	size_t len, cap;
};

void happenings_find(const struct profile *profile, struct happenings *out);
/* Copies those from `since` to `until` that concern a service: marks, changes to the whole machine,
 * and changes to the service and to the files that it ran. `owners` has the service of each
 * context. */
void happenings_copy_concerning(const struct happenings *all, const struct profile *profile,
				const uint32_t *owners, uint32_t service, int64_t since,
				int64_t until, struct happenings *out);
/* Writes the member `happenings` of the open JSON object. */
void happenings_json(const struct happenings *happenings, struct json *json);
void happenings_release(struct happenings *happenings);
