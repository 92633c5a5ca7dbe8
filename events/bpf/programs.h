/* Loads the BPF programs that are built into Everprof, through libbpf. Use from one thread. */
#pragma once

#include "libbase/error.h"

/* One for each .bpf.c file in this directory. The programs also come in a form with the walker of
 * interpreters, whose maps are the last source. */
enum bpf_source {
	BPF_SOURCE_OFFCPU,
	BPF_SOURCE_OFFCPU_WITHOUT_BTF,
	BPF_SOURCE_TIMER,
	BPF_SOURCE_WAITS,
	BPF_SOURCE_WALKER,
};

struct bpf_programs;

/* Loads a file's programs into the kernel. Each map without a size gets so many `entries`. With the
 * maps of a `walker`, it loads the form that uses them. */
MUST_USE struct error *bpf_programs_load(enum bpf_source source, uint32_t entries,
					 const struct bpf_programs *walker,
					 struct bpf_programs **out);
/* Returns the descriptor of a program or a map, which is borrowed; or -1. */
int bpf_programs_fd(const struct bpf_programs *programs, const char *name);
/* Attaches a program of off-cpu to the tracepoint that its section names, until the programs are
 * closed. */
MUST_USE struct error *bpf_programs_attach(struct bpf_programs *programs, const char *name);
/* Links an iterator over tasks to one thread, to those of one process, or if both ids are 0, to
 * all. Returns a descriptor, or -1 with errno set. Kernels before 6.1 ignore the ids, and later
 * ones refuse to have both. */
int bpf_programs_link_tasks(const struct bpf_programs *programs, const char *name, uint32_t tid,
			    uint32_t pid);
/* Returns a descriptor whose reading runs a linked iterator once, or -1 with errno set. */
int bpf_iterator_open(int link);
/* Sets an entry of a map that has 32-bit keys. */
MUST_USE struct error *bpf_programs_set(struct bpf_programs *programs, const char *map,
					uint32_t key, const void *value);
/* Sets an entry of any map, or deletes it if `value` is NULL. */
MUST_USE struct error *bpf_programs_put(struct bpf_programs *programs, const char *map,
					const void *key, const void *value);

/* Takes a record of a ring buffer, and returns 0. */
typedef int bpf_record_fn(void *context, void *bytes, size_t size);

/* Opens the programs' ring buffer. */
MUST_USE struct error *bpf_programs_listen(struct bpf_programs *programs, const char *map,
					   bpf_record_fn *take, void *context);
/* Gives each record of that ring buffer to `take`. */
void bpf_programs_consume(struct bpf_programs *programs);
void bpf_programs_close(struct bpf_programs *programs); /* accepts NULL */

/* Returns an error, with a remedy, for an errno from a BPF call. */
NOT_NULL struct error *bpf_explain(int errnum);
