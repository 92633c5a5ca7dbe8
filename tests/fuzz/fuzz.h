/* What the fuzz targets share. See doc/testing.md. */
#pragma once

#include "libbase/cursor.h"
#include "libimage/protocol.h"

typedef void fuzz_target(struct cursor input);

fuzz_target fuzz_database, fuzz_archive;
fuzz_target fuzz_rings;
fuzz_target fuzz_perfdata, fuzz_spe, fuzz_oprofile;
fuzz_target fuzz_elf, fuzz_unwind, fuzz_jit, fuzz_worker;
fuzz_target fuzz_control, fuzz_config, fuzz_times, fuzz_events;
fuzz_target fuzz_fleet, fuzz_login, fuzz_relay;

/* Stands in for the worker during one input. Without one, each request fails. */
extern struct error *(*fuzz_serve)(enum request request, struct cursor body, int fd,
				   struct buf *reply);

/* A directory that is emptied by each call. */
const char *fuzz_directory(void);
/* The same, with the input's files: each is a name, a le32 size and its bytes. */
const char *fuzz_tree(struct cursor input);
/* The path of a file with these bytes, and its descriptor. Both last until the next call. */
const char *fuzz_file(struct cursor input, int *fd);
/* To be freed. */
char *fuzz_text(struct cursor input);
/* Reads every byte, so that the sanitizer sees a text that does not end. */
void fuzz_touch(const char *text);

/* libFuzzer's entry. $EVERPROF_FUZZ names the target. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);
