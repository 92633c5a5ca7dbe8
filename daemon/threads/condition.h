/* Condition variables whose timeouts do not move when the wall clock is stepped. */
#pragma once

#include <pthread.h>
#include <time.h>

/* pthread_cond_timedwait() then takes its deadline from clock_monotonic(). */
static inline void condition_init(pthread_cond_t *condition)
{
	pthread_condattr_t attributes;

	pthread_condattr_init(&attributes);
	pthread_condattr_setclock(&attributes, CLOCK_MONOTONIC);
	pthread_cond_init(condition, &attributes);
	pthread_condattr_destroy(&attributes);
}
