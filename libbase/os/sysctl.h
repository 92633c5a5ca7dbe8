/* Reads the kernel's settings. */
#pragma once

/* Returns the value of kernel.NAME, or `fallback` if it cannot be read. */
long kernel_sysctl(const char *name, long fallback);
