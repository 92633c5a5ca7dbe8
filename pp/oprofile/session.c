#include "pp/oprofile/session.h"

#include <stdio.h>
#include <unistd.h>

#include "libbase/text/text.h"

/* Returns the value of a hint in the command, or NULL if it is absent. The caller frees it. */
static char *hint(const char *command, const char *word)
{
	const char *value = strstr(command, word);

	if (!value)
		return NULL;
	value += strlen(word);
	return estrndup(value, strstr(value, " --") ? (size_t)(strstr(value, " --") - value)
						    : strlen(value));
}

void op_session_settle(struct op_session *session)
{
	const struct profile *profile = &session->profile;
	const char *command = profile_text(profile, profile->coverage.setup.command);
	scoped(free_pointer) char *separate = hint(command, HINT_SEPARATE);
	scoped(free_pointer) char *images = hint(command, HINT_IMAGES);
	char *vmlinux = hint(command, HINT_VMLINUX);
	char host[72] = "";

	session->merges_kernel = separate && !strstr(separate, "kernel");
	session->merges_libraries = session->merges_kernel && !strstr(separate, "library");
	if (images)
		op_split(images, &session->images);
	if (vmlinux)
		vec_add(&session->query.vmlinux, vmlinux);
	if (session->is_foreign)
		return;
	gethostname(host, sizeof(host) - 1);
	if (streq(host, profile_text(profile, profile->coverage.setup.host)))
		op_machine_here(&session->machine);
	else
		session->machine =
			(struct op_machine){ "unknown", "unknown", "that of another machine", 0 };
}

static const char *kernel_name(const struct op_session *session)
{
	return session->query.vmlinux.len ? *session->query.vmlinux.at : "/proc/kallsyms";
}

const char *op_session_image(struct op_session *session, uint32_t number)
{
	struct profile *profile = &session->profile;
	const struct db_image *image = &profile->tables.images.at[number];
	const char *path = profile_text(profile, image->path);

	if (*path != '[' || !db_image_is_kernels(image))
		return path;
	if (image->kind == DB_IMAGE_KERNEL)
		return kernel_name(session);
	scoped(free_pointer) char *name = eformat("/%.*s", (int)strcspn(path + 1, "]"), path + 1);

	return profile_text(profile, strpool_add(&profile->tables.strings, name));
}

/* A stored event name is NAME or NAME:0xMASK, and either may have modifiers or terms. */
static void describe_event(const struct op_session *session, const struct event_total *event,
			   struct op_key *out)
{
	const char *name = profile_text(&session->profile, event->name);
	const char *mask = text_after(name, "mem:") ? NULL : strstr(name, ":0x");
	size_t len = mask		   ? (size_t)(mask - name)
		     : session->is_foreign ? strcspn(name, "/")
					   : strlen(name);
	bool is_timer = text_after(name, "cpu-clock");

	if (!mask && !session->is_foreign &&
	    (text_ends_with(name, ":u") || text_ends_with(name, ":k")))
		len -= 2;
	out->event = is_timer ? estrdup(OP_TIMER) : estrndup(name, len);
	out->mask = mask ? strtoll(mask + 1, NULL, 16) : 0;
	out->count = (int64_t)(is_timer ? 0
			       : event->frequency || event->rate_varies
				       ? event->all.weight / MAX(event->all.samples, 1)
				       : event->period);
}

static bool is_recorded(const struct op_session *session, const struct op_key *key)
{
	vec_each(image, &session->images) {
		if (streq(*image, key->program) || streq(*image, key->image))
			return true;
	}
	return !session->images.len;
}

bool op_session_key(struct op_session *session, uint32_t number, uint32_t image, struct op_key *out)
{
	const struct profile *profile = &session->profile;
	const struct db_context *context = &profile->tables.contexts.at[number];
	bool is_merged = db_image_is_kernels(&profile->tables.images.at[image])
				 ? session->merges_kernel
				 : session->merges_libraries;
	/* A thread's last instructions are sampled without its id. They count for the main thread,
	 * so that they do not get a column of their own. */
	bool has_lost_tid = !context->tid && (profile->coverage.flags_all & DB_HAS_THREADS);
	uint32_t tid = has_lost_tid ? context->pid : context->tid;
	/* Everprof always knows the process, but OProfile separates processes only on request. */
	bool has_tgid = session->is_foreign || tid || session->spec->values[TAG_TGID].len;

	out->image = op_session_image(session, image);
	out->program = profile_text(profile, db_context_executable(context));
	if (is_merged)
		out->program = out->image;
	else if (streq(out->program, "[kernel]"))
		out->program = kernel_name(session);
	out->tgid = has_tgid ? (int64_t)context->pid - 1 : OP_ALL;
	out->tid = (int64_t)tid - 1;
	out->cpu = (int64_t)context->cpu - 1;
	describe_event(session, profile_event(profile, context->event), out);
	return is_recorded(session, out) && op_spec_matches(session->spec, out);
}

const struct op_file *op_session_file(const struct op_session *session, const char *name)
{
	vec_each(file, &session->files) {
		if (streq(file->name, name))
			return file;
	}
	return NULL;
}

void op_session_free(struct op_session *session)
{
	vec_each(file, &session->files) {
		free(file->name);
		free(file->found);
	}
	vec_release(&session->files);
	profile_release(&session->profile);
	profile_release(&session->result);
	query_release(&session->query);
	texts_release(&session->images);
	free(session->name);
	free(session->directory);
	free(session);
}
