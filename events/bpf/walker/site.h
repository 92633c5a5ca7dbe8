/* Finding what is inlined at an address in compiled code is slow, so it is done once. The frames go
 * to the daemon as the definition of a site, and later stacks have one frame for all of them. */
#pragma once

#include "events/bpf/walker/walk.h"

/* `identity` must differ for any other code that this process ever has. */
static __always_inline __u64 site_key(const struct walk *w, __u64 identity)
{
	return mix(mix(mix(w->seed, w->out.stack.family_start), w->out.stack.family_pid),
		   identity) |
	       1;
}

/* Returns false if the daemon does not know the site. Then add its frames, and call end_site(). */
static __always_inline bool add_known_site(struct walk *w, __u64 key)
{
	w->definition.head.key = key;
	w->lacks_definitions = false;
	return was_sent(w, key) && add_frame(w, POSITION_OF_SITE) == GO_ON;
}

/* Defines the site as the frames from `first` on, and puts it in their place. */
__noinline int end_site(struct walk *w, __u64 key, __u32 first)
{
	if (!w || w->lacks_definitions || w->count - first - 1 >= MAX_SITE_FRAMES)
		return 0;
	__u64 size = at_most(w->count - first, MAX_SITE_FRAMES) * sizeof(struct language_frame);

	begin_function(w, 0);
	w->definition.head.key = key;
	w->definition.head.is_site = true;
	w->definition.head.sizes[PART_LINES] = (__u16)size;
	w->parts[PART_LINES].size = size;
	if (bpf_probe_read_kernel(w->definition.bytes, (__u32)size,
				  &w->out.frames[first % MAX_LANGUAGE_FRAMES]) == 0 &&
	    send_definition(w, 0)) {
		w->count = first;
		add_frame(w, POSITION_OF_SITE);
	}
	return 0;
}
