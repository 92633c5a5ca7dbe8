/* C++ names as people write them. */
#pragma once

/* Without the standard library's namespaces and default arguments. To be freed. */
char *smart_name(const char *demangled);
