#include "events/bpf/programs.h"

#include <errno.h>

struct error *bpf_explain(int errnum)
{
	return error_remedy(error_os(errnum, "the kernel refuses BPF"),
			    errnum == EPERM || errnum == EACCES
				    ? "it needs root, or CAP_BPF and CAP_PERFMON"
				    : "it needs a kernel with CONFIG_BPF_EVENTS");
}

struct error *bpf_programs_set(struct bpf_programs *programs, const char *map, uint32_t key,
			       const void *value)
{
	return bpf_programs_put(programs, map, &key, value);
}

#ifndef HAVE_BPF

struct error *bpf_programs_put(struct bpf_programs *programs, const char *map, const void *key,
			       const void *value)
{
	(void)key, (void)value;
	return bpf_programs_attach(programs, map);
}

struct error *bpf_programs_load(enum bpf_source source, uint32_t entries,
				const struct bpf_programs *walker, struct bpf_programs **out)
{
	(void)source, (void)entries, (void)walker, (void)out;
	return error_remedy(error_failed("this build has no BPF programs"),
			    "build Everprof with clang and libbpf-dev");
}

int bpf_programs_fd(const struct bpf_programs *programs, const char *name)
{
	(void)programs, (void)name;
	return -1;
}

struct error *bpf_programs_attach(struct bpf_programs *programs, const char *name)
{
	(void)programs, (void)name;
	return bpf_explain(ENOSYS);
}

struct error *bpf_programs_listen(struct bpf_programs *programs, const char *map,
				  bpf_record_fn *take, void *context)
{
	(void)take, (void)context;
	return bpf_programs_attach(programs, map);
}

void bpf_programs_consume(struct bpf_programs *programs)
{
	(void)programs;
}

int bpf_programs_link_tasks(const struct bpf_programs *programs, const char *name, uint32_t tid,
			    uint32_t pid)
{
	(void)tid, (void)pid;
	return bpf_programs_fd(programs, name);
}

int bpf_iterator_open(int link)
{
	return link;
}

void bpf_programs_close(struct bpf_programs *programs)
{
	(void)programs;
}

#else

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "libbase/cursor.h"
#include "libbase/os/dynamic.h"
#include "libbase/os/file.h"

#define EACH_FUNCTION(DO)                    \
	DO(libbpf_set_print)                 \
	DO(bpf_object__open_mem)             \
	DO(bpf_object__next_map)             \
	DO(bpf_object__load)                 \
	DO(bpf_object__find_program_by_name) \
	DO(bpf_object__next_program)         \
	DO(bpf_program__name)                \
	DO(bpf_map__fd)                      \
	DO(bpf_object__close)                \
	DO(bpf_map__max_entries)             \
	DO(bpf_map__set_max_entries)         \
	DO(bpf_map__type)                    \
	DO(bpf_link_create)                  \
	DO(bpf_iter_create)                  \
	DO(bpf_map__name)                    \
	DO(bpf_map__reuse_fd)                \
	DO(bpf_map_update_elem)              \
	DO(bpf_map_delete_elem)              \
	DO(bpf_program__fd)                  \
	DO(bpf_program__attach)              \
	DO(bpf_link__destroy)                \
	DO(ring_buffer__new)                 \
	DO(ring_buffer__consume)             \
	DO(ring_buffer__free)
#define DECLARE(name) __typeof__(name) *name;

static struct {
	EACH_FUNCTION(DECLARE)
} libbpf;

static _Alignas(8) const uint8_t offcpu_object[] = {
#include "offcpu-bpf.inc"
};

static _Alignas(8) const uint8_t offcpu_plain_object[] = {
#include "offcpu-plain-bpf.inc"
};

static _Alignas(8) const uint8_t timer_object[] = {
#include "timer-bpf.inc"
};

static _Alignas(8) const uint8_t waits_object[] = {
#include "waits-bpf.inc"
};

#define OBJECT(bytes)                                 \
	{                                             \
		.data = (bytes), .len = sizeof(bytes) \
	}

#ifdef HAVE_WALKER
static _Alignas(8) const uint8_t offcpu_walker_object[] = {
#include "offcpu-walker-bpf.inc"
};

static _Alignas(8) const uint8_t timer_walker_object[] = {
#include "timer-walker-bpf.inc"
};

static _Alignas(8) const uint8_t waits_walker_object[] = {
#include "waits-walker-bpf.inc"
};

static _Alignas(8) const uint8_t walker_object[] = {
#include "walker-bpf.inc"
};
#endif

/* By source, and by whether it has the walker. */
static const struct cursor objects[BPF_SOURCE_WALKER + 1][2] = {
	[BPF_SOURCE_OFFCPU][false] = OBJECT(offcpu_object),
	[BPF_SOURCE_OFFCPU_WITHOUT_BTF][false] = OBJECT(offcpu_plain_object),
	[BPF_SOURCE_TIMER][false] = OBJECT(timer_object),
	[BPF_SOURCE_WAITS][false] = OBJECT(waits_object),
#ifdef HAVE_WALKER
	[BPF_SOURCE_OFFCPU][true] = OBJECT(offcpu_walker_object),
	[BPF_SOURCE_TIMER][true] = OBJECT(timer_walker_object),
	[BPF_SOURCE_WAITS][true] = OBJECT(waits_walker_object),
	[BPF_SOURCE_WALKER][false] = OBJECT(walker_object),
#endif
};

struct bpf_programs {
	struct bpf_object *object; /* only for programs that libbpf must attach */
	VEC(struct loaded {
		char *name;
		int fd;
	}) loaded; /* the maps and programs */
	VEC(struct bpf_link *) links;
	struct ring_buffer *ring;
};

static bool keep(struct bpf_programs *programs, const char *name, int fd)
{
	if (fd < 0) /* libbpf has left it out */
		return true;
	int own = fcntl(fd, F_DUPFD_CLOEXEC, 0);

	vec_add(&programs->loaded, { estrdup(name), own });
	return own >= 0;
}

/* libbpf's object takes half a megabyte, mostly for types, and only its descriptors are needed. */
static bool keep_descriptors(struct bpf_programs *programs)
{
	struct bpf_object *object = programs->object;
	bool works = true;

	for (struct bpf_map *map = NULL; (map = libbpf.bpf_object__next_map(object, map));)
		works = works && keep(programs, libbpf.bpf_map__name(map), libbpf.bpf_map__fd(map));
	for (struct bpf_program *each = NULL;
	     (each = libbpf.bpf_object__next_program(object, each));)
		works = works && keep(programs, libbpf.bpf_program__name(each),
				      libbpf.bpf_program__fd(each));
	return works;
}

struct error *bpf_programs_load(enum bpf_source source, uint32_t entries,
				const struct bpf_programs *walker, struct bpf_programs **out)
{
	struct cursor bytes = objects[source][walker != NULL];

	if (!bytes.len)
		return error_remedy(error_failed("this build leaves language frames out"),
				    "build Everprof without --disable-runtimes");
	if (!dynamic_load(&libbpf, "libbpf.so.1", "", EACH_FUNCTION))
		return error_remedy(error_failed("cannot load libbpf.so.1"), "install libbpf1");
	libbpf.libbpf_set_print(NULL);
	struct bpf_object *object = libbpf.bpf_object__open_mem(bytes.data, bytes.len, NULL);

	if (!object)
		return error_os(errno, "libbpf cannot read the built-in programs");
	for (struct bpf_map *map = NULL; (map = libbpf.bpf_object__next_map(object, map));) {
		int shared = walker ? bpf_programs_fd(walker, libbpf.bpf_map__name(map)) : -1;

		if (shared >= 0)
			libbpf.bpf_map__reuse_fd(map, shared);
		else if (!libbpf.bpf_map__max_entries(map) &&
			 libbpf.bpf_map__type(map) != BPF_MAP_TYPE_TASK_STORAGE)
			libbpf.bpf_map__set_max_entries(map, entries);
	}
	struct bpf_programs *programs = ecalloc(1, sizeof(*programs));

	programs->object = object;
	int errnum = -libbpf.bpf_object__load(object);

	if (errnum || !keep_descriptors(programs)) {
		bpf_programs_close(programs);
		return errnum ? bpf_explain(errnum) : error_os(EMFILE, "cannot keep a BPF program");
	}
	if (source != BPF_SOURCE_OFFCPU && source != BPF_SOURCE_OFFCPU_WITHOUT_BTF)
		libbpf.bpf_object__close(TAKE(programs->object));
	*out = programs;
	return NULL;
}

int bpf_programs_fd(const struct bpf_programs *programs, const char *name)
{
	vec_each(loaded, &programs->loaded) {
		if (streq(loaded->name, name))
			return loaded->fd;
	}
	return -1;
}

struct error *bpf_programs_listen(struct bpf_programs *programs, const char *map,
				  bpf_record_fn *take, void *context)
{
	programs->ring =
		libbpf.ring_buffer__new(bpf_programs_fd(programs, map), take, context, NULL);
	return programs->ring ? NULL : bpf_explain(errno);
}

void bpf_programs_consume(struct bpf_programs *programs)
{
	libbpf.ring_buffer__consume(programs->ring);
}

struct error *bpf_programs_put(struct bpf_programs *programs, const char *map, const void *key,
			       const void *value)
{
	int fd = bpf_programs_fd(programs, map);

	if (value ? libbpf.bpf_map_update_elem(fd, key, value, BPF_ANY)
		  : libbpf.bpf_map_delete_elem(fd, key))
		return bpf_explain(errno);
	return NULL;
}

struct error *bpf_programs_attach(struct bpf_programs *programs, const char *name)
{
	struct bpf_link *link = libbpf.bpf_program__attach(
		libbpf.bpf_object__find_program_by_name(programs->object, name));

	if (!link)
		return bpf_explain(errno);
	vec_add(&programs->links, link);
	return NULL;
}

int bpf_programs_link_tasks(const struct bpf_programs *programs, const char *name, uint32_t tid,
			    uint32_t pid)
{
	uint32_t ids[] = { tid, pid }; /* the start of a union bpf_iter_link_info of Linux 6.1 */
	struct bpf_link_create_opts options = { .sz = sizeof(options) };

	if (tid || pid) {
		options.iter_info = (void *)ids;
		options.iter_info_len = sizeof(ids);
	}
	int link = libbpf.bpf_link_create(bpf_programs_fd(programs, name), 0, BPF_TRACE_ITER,
					  &options);

	return MAX(link, -1);
}

int bpf_iterator_open(int link)
{
	int iterator = libbpf.bpf_iter_create(link);

	return MAX(iterator, -1);
}

void bpf_programs_close(struct bpf_programs *programs)
{
	if (!programs)
		return;
	vec_each(link, &programs->links)
		libbpf.bpf_link__destroy(*link);
	vec_release(&programs->links);
	libbpf.ring_buffer__free(programs->ring);
	libbpf.bpf_object__close(programs->object);
	vec_each(loaded, &programs->loaded) {
		free(loaded->name);
		fd_close(&loaded->fd);
	}
	vec_release(&programs->loaded);
	free(programs);
}

#endif
