/* What the fuzz targets share. See doc/testing.md. */
#pragma once

#include "libbase/cursor.h"
#include "libimage/protocol.h"

typedef void fuzz_target(struct cursor input);

fuzz_target fuzz_database, fuzz_archive;
fuzz_target fuzz_rings, fuzz_kills, fuzz_languages, fuzz_containers;
fuzz_target fuzz_perfdata, fuzz_spe, fuzz_oprofile;
fuzz_target fuzz_elf, fuzz_unwind, fuzz_jit, fuzz_worker;
fuzz_target fuzz_control, fuzz_config, fuzz_times, fuzz_events, fuzz_request;
fuzz_target fuzz_fleet, fuzz_login, fuzz_relay, fuzz_otlp;

/* Stands in for the worker during one input. If it is NULL, every request fails. */
extern struct error *(*fuzz_serve)(enum request request, struct cursor body, int fd,
				   struct buf *reply);

/* Returns a directory, which each call empties. */
const char *fuzz_directory(void);
/* Like fuzz_directory(), but fills the directory with the input's files. Each file is a name, a
 * le32 size and its bytes. */
const char *fuzz_tree(struct cursor input);
/* Returns the path of a file with these bytes, and sets `fd`. Both are valid until the next
 * call. */
const char *fuzz_file(struct cursor input, int *fd);
/* Returns the input as a string, which the caller frees. */
char *fuzz_text(struct cursor input);
/* Reads every byte, so that the sanitizer catches an unterminated string. */
void fuzz_touch(const char *text);

/* libFuzzer's entry. $EVERPROF_FUZZ names the target. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
