/* The frame source for JIT code that has a perf map or a jitdump. It reads each process's file once
 * a slice, gives each sampled function a place in an image, and stores those images. Samples whose
 * entries are written late get their names then. */
#pragma once

#include "daemon/sources/frame_source.h"
#include "daemon/sources/jit/files.h"
#include "libdb/images/copy_lru.h"

/* `copy_lru` is borrowed. */
NOT_NULL struct frame_source *jit_frame_source_new(struct db_copy_lru *copy_lru,
						   const struct jit_recording *recording);
