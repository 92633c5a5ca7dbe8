/* Finds what happened on a machine, such as deploys and reboots, as far as its samples show. */
#pragma once

#include "pp/format/json.h"
#include "pp/profile/profile.h"

#define HAPPENINGS_KEYS (BY_TIME | BY_APP | BY_CGROUP | BY_IMAGE)

enum happening_kind {
	HAPPENED_MARK,
	HAPPENED_GAP,
	HAPPENED_REBOOT,
	HAPPENED_KERNEL,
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
/* Writes the happening as an element of the open JSON array. */
void happening_json(const struct happening *happening, struct json *json);
void happenings_release(struct happenings *happenings);
