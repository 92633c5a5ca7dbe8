/* Passes for CPython 3.9, but its objects are garbage that keeps changing: pointers to each other,
 * which make circles, and numbers of every magnitude. */
#include <pthread.h>
#include <stdint.h>
#include <stdlib.h>

#define OBJECTS 1024
#define WORDS 64
#define SKEW 5 /* read as the state of a string, a pointer to this word says "two bytes wide" */
#define TYPE 1
#define THREAD_ID 22

/* NOLINTBEGIN(bugprone-reserved-identifier) */
/* The initial value makes the file large enough for an interpreter. */
_Alignas(512) volatile uintptr_t _PyRuntime[(OBJECTS + 1) * WORDS] = { 1 };
volatile uintptr_t PyCode_Type[WORDS]; /* it serves as the first thread too */

void PyCMethod_New(void)
{
}

static uintptr_t garbage(size_t member)
{
	if (random() % 200 == 0)
		return (uintptr_t)random() * (uintptr_t)random() >> random() % 64;
	if (member == TYPE || member == THREAD_ID)
		return member == TYPE ? (uintptr_t)PyCode_Type : (uintptr_t)pthread_self();
	return (uintptr_t)&_PyRuntime[random() % OBJECTS * WORDS + SKEW];
}

void _PyEval_EvalFrameDefault(void)
{
	for (size_t i = 0; i < sizeof(_PyRuntime) / sizeof(*_PyRuntime); i++) {
		_PyRuntime[i] = garbage((i - SKEW) % WORDS);
		PyCode_Type[i % WORDS] = garbage(i % WORDS);
	}
}
/* NOLINTEND(bugprone-reserved-identifier) */

int main(void)
{
	for (;;)
		_PyEval_EvalFrameDefault();
}
