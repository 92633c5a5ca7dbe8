/* Listens for the kernel's notice that a CPU went offline or came online. Some containers never get
 * these notices. */
#pragma once

/* Returns a descriptor that becomes readable on such a notice, or -1. */
int hotplug_open(void);
void hotplug_clear(int fd);
