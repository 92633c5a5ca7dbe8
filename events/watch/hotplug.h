/* The kernel's word that a CPU went offline or came online. Some containers never get it. */
#pragma once

/* Gives a descriptor that is then readable, or -1. */
int hotplug_open(void);
void hotplug_clear(int fd);
