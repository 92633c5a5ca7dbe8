/* Makes file operations fail. The tests are linked with --wrap for each of them. */
#pragma once

#include <stdbool.h>

/* Operation number `step` from now fails; with `for_good`, so does every later one, as if the
 * process had died there. A write that fails has written half. */
void faults_arm(unsigned step, bool for_good);
/* Tells whether any operation failed. */
bool faults_disarm(void);
/* Has `watch` called after each operation that may have used space; NULL for none. */
void faults_watch(void (*watch)(void));
