/* Shortens demangled C++ names to the form in which people write them. */
#pragma once

/* Returns the name without the standard library's namespaces and default template arguments. The
 * caller frees it. */
char *smart_name(const char *demangled);
