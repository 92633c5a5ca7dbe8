/* Reads an image with libbfd: its machine type, dynamic symbols, GOT slots and PLT stubs. */
#pragma once

#include "libimage/elf/elf_file.h"

/* Returns NULL if the image has no code file, or libbfd cannot read it. */
struct bfd *linkage_bfd(struct image *image);
/* Returns NULL if the image has no dynamic symbols. */
struct bfd_symbol **linkage_dynamic_symbols(struct image *image, long *count);
/* The slots that hold the address of a named function or variable. */
const struct symtab *linkage_slots(struct image *image);

/* Takes a PLT stub, with the number of bytes up to the next one. */
typedef void stub_fn(void *context, uint64_t start, uint64_t room, const char *name);
/* Works for any machine, but libbfd first copies every dynamic symbol, which doubles the cost of
 * reading a large image. */
void linkage_each_stub(struct image *image, stub_fn *take, void *context);
