/* An image that holds some of a process's sampled JIT functions. It is stored again as it grows, so
 * its id is not a hash of its content; but a function's name and addresses never change. All zeroes
 * is no image. */
#pragma once

#include "daemon/sources/jit/files.h"
#include "daemon/sources/jit/index.h"
#include "libdb/images/copy_lru.h"
#include "libimage/digest.h"

struct jit_image {
	char id[IMAGE_ID_TEXT];
	VEC(struct jit_function) functions;
	VEC(struct jit_verdict) unfetched; /* one for each of the last functions added */
	uint64_t code_size;
	bool is_unstored;
};

/* Assigns the image a unique id. */
void jit_image_begin(struct jit_image *jit_image);
bool jit_image_is_full(const struct jit_image *jit_image);
/* The function that overlaps these addresses, or NULL. */
const struct jit_function *jit_image_find(const struct jit_image *jit_image, uint64_t start,
					  uint64_t end);
/* Adds a function. Returns the shift to add to its addresses, which keeps it apart from the code
 * that was there before. */
uint64_t jit_image_add(struct jit_image *jit_image, const struct jit_verdict *verdict);
/* Gets the names, code and lines of the functions that were added. */
MUST_USE struct error *jit_image_fetch(struct jit_image *jit_image, struct worker *worker,
				       const struct jit_files *files);
/* `is_public` says whether everyone may read the runtime's file. */
MUST_USE struct error *jit_image_store(struct jit_image *jit_image, struct db_copy_lru *copy_lru,
				       uint32_t machine, bool is_public);
void jit_image_release(struct jit_image *jit_image);
