/* Tells a service manager how the daemon is doing, as sd_notify(3) describes. */
#pragma once

#include "libbase/util.h"

/* Does nothing without a manager, and never blocks. */
PRINTF(1) void notify(const char *format, ...);
/* Returns a timer that is readable whenever the manager's watchdog should be fed; or -1 if there is
 * no watchdog. */
int notify_watchdog_open(void);
void notify_watchdog_feed(int timer);
