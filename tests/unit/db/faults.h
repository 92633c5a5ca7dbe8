/* Makes file operations fail. The tests are linked with --wrap for each of them. */
#pragma once

#include <stdbool.h>

/* Makes the file operation `step` steps from now fail. With `for_good`, every later one fails too,
 * as if the process had died there. A failing write writes half of its bytes. */
void faults_arm(unsigned step, bool for_good);
/* Stops injecting faults. Returns true if any operation failed. */
bool faults_disarm(void);
/* Sets a function to call after each operation that may have used disk space; NULL for none. */
void faults_watch(void (*watch)(void));
