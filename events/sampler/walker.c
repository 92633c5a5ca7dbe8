#include "events/sampler/walker.h"

#include <stdatomic.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "libbase/clock.h"
#include "libbase/hash.h"

#define SMALLEST_RING (512 << 10)
#define OTHER_MAPS (1280 << 10)

struct walker {
	struct bpf_programs *_Atomic maps; /* from events/bpf/walker.bpf.c */
	uint32_t ring_size;
	atomic_uint hints;
	struct walker_settings settings;
	bpf_record_fn *define;
	void *context;
};

struct walker *walker_new(uint32_t ancestor, bpf_record_fn *define, void *context)
{
	struct walker *walker = ecalloc(1, sizeof(*walker));
	struct stat namespace = { 0 };

	stat("/proc/self/ns/pid", &namespace);
	walker->settings = (struct walker_settings){ .seed = hash_seed,
						     .pid_namespace = (uint32_t) namespace.st_ino,
						     .ancestor = ancestor,
						     .page_size = (uint32_t)getpagesize() };
	walker->define = define;
	walker->context = context;
	return walker;
}

void walker_free(struct walker *walker)
{
	if (walker)
		bpf_programs_close(walker->maps);
	free(walker);
}

static unsigned long version_number(unsigned long major, unsigned long minor, unsigned long patch)
{
	return (major * 1000 + minor) * 1000 + MIN(patch, 999);
}

static unsigned long parse_version(const char *text)
{
	char *rest;
	unsigned long major = strtoul(text, &rest, 10);
	unsigned long minor = strtoul(rest + (*rest == '.'), &rest, 10);

	return version_number(major, minor, *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0);
}

/* In these kernels, the check of a copy from user memory takes a lock that the interrupted code may
 * hold. Debian's releases all end in ".0", and their true version is in the other text. */
bool kernel_freezes_on_user_reads(const char *release, const char *version)
{
	const char *debian = strstr(version, "Debian ");
	unsigned long number = parse_version(debian ? debian + strlen("Debian ") : release);

	return (number >= version_number(5, 19, 0) && number < version_number(6, 1, 36)) ||
	       (number >= version_number(6, 2, 0) && number < version_number(6, 3, 10));
}

bool kernel_may_read_users(void)
{
	struct utsname kernel;

	uname(&kernel);
	return !kernel_freezes_on_user_reads(kernel.release, kernel.version);
}

struct error *walker_load(struct walker *walker, size_t cpus, const struct bpf_programs **maps)
{
	struct bpf_programs *fresh;
	struct utsname kernel;

	if ((*maps = walker->maps))
		return NULL;
	uname(&kernel);
	if (kernel_freezes_on_user_reads(kernel.release, kernel.version))
		return error_remedy(error_failed("reading a process from BPF can freeze Linux %s",
						 kernel.release),
				    "upgrade to 6.1.36, 6.3.10, 6.4 or later");
	for (walker->ring_size = SMALLEST_RING;
	     walker->ring_size < cpus * WALKER_RING_FOR_EACH_CPU;)
		walker->ring_size *= 2;
	TRY(bpf_programs_load(BPF_SOURCE_WALKER, walker->ring_size, NULL, &fresh));
	struct error *err =
		bpf_programs_listen(fresh, "definitions", walker->define, walker->context);

	if (err)
		bpf_programs_close(fresh);
	else
		atomic_store(&walker->maps, fresh);
	*maps = walker->maps;
	return err;
}

size_t walker_memory(const struct walker *walker)
{
	return walker->maps ? walker->ring_size + OTHER_MAPS : 0;
}

int walker_fd(const struct walker *walker)
{
	return bpf_programs_fd(walker->maps, "definitions");
}

void walker_take_definitions(struct walker *walker)
{
	if (walker->maps && walker->settings.languages)
		bpf_programs_consume(walker->maps);
}

/* A failure costs only language frames. */
static void put(struct walker *walker, const char *map, const void *key, const void *value)
{
	if (walker->maps)
		error_free(bpf_programs_put(walker->maps, map, key, value));
}

void walker_enable(struct walker *walker, uint32_t languages)
{
	walker_take_definitions(walker);
	walker->settings.languages = languages;
	put(walker, "settings", &(uint32_t){ 0 }, &walker->settings);
}

void walker_set_runtime(struct walker *walker, uint64_t key, const struct runtime_table *table)
{
	put(walker, "runtimes", &key, table);
}

void walker_hint(struct walker *walker, uint32_t pid, uint64_t address)
{
	put(walker, "hints", &pid, &address);
	walker->settings.hinted_at = (uint64_t)clock_monotonic();
	put(walker, "settings", &(uint32_t){ 0 }, &walker->settings);
	walker->hints++;
}

unsigned walker_hints(const struct walker *walker, const struct bpf_programs **maps)
{
	*maps = walker->maps;
	return *maps ? walker->hints : 0;
}
