/* A library for both Java and node, whose one function calls back into the program. It declares
 * the little that it needs of JNI and Node-API, so that it builds without their headers. */
#include <stddef.h>

#define GET_STATIC_METHOD_ID 113 /* places in JNI's table of functions */
#define CALL_STATIC_VOID_METHOD 141

static volatile int calls; /* counting keeps the calls from becoming jumps */

void Java_shop_Shop_callNative(void ***env, void *class)
{
	void *(*find)(void *, void *, const char *, const char *) = (*env)[GET_STATIC_METHOD_ID];
	void (*call)(void *, void *, void *, ...) = (*env)[CALL_STATIC_VOID_METHOD];

	call(env, class, find(env, class, "weigh", "()V"));
	calls++;
}

#pragma weak napi_get_cb_info
#pragma weak napi_call_function
#pragma weak napi_create_function
int napi_get_cb_info(void *env, void *info, size_t *count, void **arguments, void **self,
		     void **data);
int napi_call_function(void *env, void *self, void *function, size_t count, void **arguments,
		       void **result);
int napi_create_function(void *env, const char *name, size_t length,
			 void *(*function)(void *, void *), void *data, void **result);

static void *call_native(void *env, void *info)
{
	void *function;
	void *self;

	napi_get_cb_info(env, info, &(size_t){ 1 }, &function, &self, NULL);
	napi_call_function(env, self, function, 0, NULL, NULL);
	calls++;
	return NULL;
}

void *napi_register_module_v1(void *env, void *exports)
{
	napi_create_function(env, "", 0, call_native, NULL, &exports);
	return exports;
}
