/* The fuzz target for the state files of container runtimes. */
#include "daemon/names/state_files.h"
#include "tests/fuzz/fuzz.h"

static void check_name(const char name[NAME_SIZE])
{
	if (strnlen(name, NAME_SIZE) == NAME_SIZE || strpbrk(name, "\n\r\t\x1b"))
		abort();
}

void fuzz_containers(struct cursor input)
{
	static state_parser *const parsers[] = { parse_docker_config, parse_containerd_spec,
						 parse_crio_spec, parse_podman_list };
	char directory[16];

	for (size_t i = 0; i < ARRAY_LEN(parsers); i++) {
		struct container_names names = { 0 };

		if (!parsers[i](input, "1d", &names))
			continue;
		check_name(names.container);
		check_name(names.pod);
		check_name(names.namespace);
	}
	if (parse_toml_text(input, "state", directory, sizeof(directory)))
		fuzz_touch(directory);
}
