/* Takes a container's names out of the files that its runtime keeps. Those files are untrusted, and
 * also hold the container's environment and command line, which are never taken. */
#pragma once

#include "libbase/cursor.h"

#define NAME_SIZE 256 /* Kubernetes allows a pod 253 bytes */

/* Each is empty if it is not known. */
struct container_names {
	char container[NAME_SIZE], pod[NAME_SIZE], namespace[NAME_SIZE];
};

/* Returns whether the file names the container with that id. `out` means nothing otherwise. */
typedef bool state_parser(struct cursor file, const char *id, struct container_names *out);

state_parser parse_docker_config;   /* config.v2.json */
state_parser parse_containerd_spec; /* a bundle's config.json */
state_parser parse_crio_spec;	    /* userdata/config.json */
state_parser parse_podman_list;	    /* containers.json */

/* Finds the first line `KEY = "VALUE"` of a TOML file. Returns whether the value fits in `out`. */
bool parse_toml_text(struct cursor file, const char *key, char *out, size_t size);
