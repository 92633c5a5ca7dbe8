#include "daemon/count/locks.h"

#include <fnmatch.h>

#include "libbase/text/text.h"
#include "libimage/naming.h"

#define MOST_NATIVES 10
#define MOST_LANGUAGE_FRAMES 10
#define MOST_FUNCTIONS 256 /* of one file */

/* These two are the names in the tables that locks_choose() makes. */
#define LOCK "lock"
#define PYTHON_LOCK "python" /* Python makes its conditions and queues out of locks too */

static const struct {
	const char *glob, *role;
} natives[] = {
	{ "pthread_mutex_*lock", LOCK },
	{ "pthread_rwlock_*lock", LOCK },
	{ "__*pthread_mutex_*lock*", LOCK },
	{ "__*pthread_rwlock_*lock*", LOCK },
	{ "_Z*4absl*5Mutex*LockSlow*", LOCK },
	/* Rust's standard library, and parking_lot. */
	{ "_[ZR]*Mutex*lock_contended*", LOCK },
	{ "_[ZR]*RwLock*_contended*", LOCK },
	{ "_[ZR]*parking_lot*Raw*lock_*slow*", LOCK },
	/* The JVM's monitors. */
	{ "_ZN13ObjectMonitor*[eE]nter*", LOCK },
	/* The global locks of Python and Ruby, and their mutexes. */
	{ "take_gil*", LOCK },
	{ "PyEval_RestoreThread", LOCK },
	{ "PyEval_AcquireThread", LOCK },
	{ "PyThread_acquire_lock_timed*", PYTHON_LOCK },
	{ "_PyMutex_LockTimed", PYTHON_LOCK },
	{ "_PyRecursiveMutex_LockTimed", PYTHON_LOCK },
	{ "rb_mutex_lock", LOCK },
	{ "do_mutex_lock*", LOCK },
	/* PostgreSQL, InnoDB and nginx. */
	{ "LWLockAcquire*", LOCK },
	{ "LWLockWaitForVar", LOCK },
	{ "ProcSleep", LOCK },
	{ "s_lock", LOCK },
	{ "_Z*lock_wait_suspend_thread*", LOCK },
	{ "_Z9lock_waitP*", LOCK },
	{ "ngx_shmtx_lock", LOCK },
};

/* The functions of Python's library that take a lock only to be told of something. */
static const struct {
	const char *file, *function;
} python_idlers[] = {
	{ "/threading.py", "wait" },
	{ "/threading.py", "join" },
	{ "/threading.py", "_wait_for_tstate_lock" },
	{ "/threading.py", "_shutdown" },
	{ "/queue.py", "get" },
	{ "/concurrent/futures/thread.py", "_worker" },
	{ "/multiprocessing/pool.py", "worker" },
	{ "/multiprocessing/pool.py", "_handle_tasks" },
};

static const char *role_of(const char *name)
{
	/* Most names need no glob. */
	if (!strstr(name, "ock") && !strstr(name, "nter") && !strstr(name, "gil") &&
	    !text_after(name, "PyEval_") && !text_after(name, "Proc"))
		return NULL;
	for (size_t i = 0; i < ARRAY_LEN(natives); i++) {
		if (*natives[i].glob == *name && fnmatch(natives[i].glob, name, 0) == 0)
			return natives[i].role;
	}
	return NULL;
}

void locks_choose(const struct symtab *symbols, struct symtab *out)
{
	scoped(buf_release) struct buf name = { 0 };

	vec_each(symbol, &symbols->symbols) {
		const char *text = symtab_name(symbols, symbol);

		name.len = 0;
		buf_put(&name, text, symbol_name_length(text));
		const char *role = role_of(buf_text(&name));

		if (role && out->symbols.len < MOST_FUNCTIONS)
			symtab_add(out, symbol->start, symbol->size, role);
	}
}

static bool is_python_idler(const char *label)
{
	scoped(free_pointer) char *name = estrndup(label, symbol_name_length(label));
	const char *dot = strrchr(name, '.');

	for (size_t i = 0; i < ARRAY_LEN(python_idlers); i++) {
		if (streq(dot ? dot + 1 : name, python_idlers[i].function) &&
		    text_ends_with(label, python_idlers[i].file))
			return true;
	}
	return false;
}

static bool is_java_lock(const char *label)
{
	const char *class = text_after(label, "java.util.concurrent.locks.");

	return class && (text_after(class, "StampedLock.") ||
			 (text_after(class, "Reentrant") && strstr(class, ".lock")));
}

bool lock_walk_step(struct lock_walk *walk, struct file_offset frame)
{
	const struct mapped_file *file = frame.file;

	if (file->kind == DB_IMAGE_LANGUAGE) {
		const char *label = file->label ?: "";

		walk->is_lock = walk->is_in_python_lock ? *label && !is_python_idler(label)
							: is_java_lock(label);
		return !walk->is_lock && !walk->is_in_python_lock &&
		       ++walk->languages < MOST_LANGUAGE_FRAMES;
	}
	if (!lock_walk_needs(file))
		return true;
	const struct symtab *locks = file->locks;
	const struct symbol *symbol = locks ? symtab_find(locks, frame.offset) : NULL;

	walk->is_lock = symbol && streq(symtab_name(locks, symbol), LOCK);
	walk->is_in_python_lock |= symbol && !walk->is_lock;
	return !walk->is_lock && (++walk->natives < MOST_NATIVES || walk->is_in_python_lock);
}
