/* The tables that rows refer to. Every log record and every epoch has tables of its own, and
 * numbers from one mean nothing in another. Members that hold text are numbers in `strings`. */
#pragma once

#include "libbase/strpool.h"
#include "libdb/usage/events.h"

#define DB_ID_SIZE 16
#define DB_HASH_DIGITS 32
#define DB_ID_TEXT (2 * DB_HASH_DIGITS + 2)
#define DB_LATEST_TIME (INT64_MAX / 4 * 3) /* in the year 2189, with room to add to it */
#define DB_NO_ADDRESS UINT64_MAX
#define DB_DEEPEST_STACK 16384 /* more callers than any kernel record can hold */
#define DB_DAEMON_RUN 0
#define DB_OFF_CPU \
	"off-cpu" /* the one event whose time is not CPU time; it comes last in a slice */

/* The stored name of the waiting that the daemon records by default. Readers leave it out unless
 * they are asked for DB_OFF_CPU, and then call it that. */
#define DB_POLLED_WAITS DB_OFF_CPU "/polled"

/* An import stores branch records as two events, which readers also leave out unless they are asked
 * for. A row of the first is at a branch's target, and its one caller is the branch. A row of the
 * second is at a branch, and its caller is where the code began that ran straight up to it. */
#define DB_BRANCH_RECORDS "branch-records/"
#define DB_BRANCHES_TAKEN DB_BRANCH_RECORDS "taken"
#define DB_BRANCHES_REACHED DB_BRANCH_RECORDS "reached"

/* The values of these enums are stored: append to them only. */

enum db_image_kind {
	DB_IMAGE_UNKNOWN, /* no mapping covered the address */
	DB_IMAGE_ELF,	  /* addresses are link-time addresses */
	DB_IMAGE_KERNEL,  /* addresses are offsets from the start of its text */
	DB_IMAGE_VDSO,
	DB_IMAGE_JIT,	   /* executable memory without a file; run-time addresses */
	DB_IMAGE_UNREAD,   /* a file that was gone, changed or unreadable; file offsets */
	DB_IMAGE_MODULE,   /* addresses are offsets from the start of its loaded text */
	DB_IMAGE_BPF,	   /* addresses are offsets into the program */
	DB_IMAGE_CUT,	   /* a frame that marks missing callers; its path says why */
	DB_IMAGE_LANGUAGE, /* functions of an interpreted language; see db_language_address() */
};

enum db_image_flag {
	DB_IMAGE_ALL_SYMBOLS = 1 << 0,	 /* a debug file would name nothing more */
	DB_IMAGE_NAMES_MISSING = 1 << 1, /* its symbols could not be read or stored */
	DB_IMAGE_HAS_LINES = 1 << 2,	 /* the file itself has line numbers */
	/* The frames in this entry are an interpreter's loop, for which language frames stand in.
	 */
	DB_IMAGE_LOOP = 1 << 3,
	DB_IMAGE_IS_SOURCE = 1 << 4,	   /* its id is the hash of its functions' source file */
	DB_IMAGE_SOURCE_IS_NEWER = 1 << 5, /* that file changed after the program had started */
};

/* In a language's image, each function has a slot of addresses, one for each line. Its symbol
 * starts at its first line and ends with the slot. The symbol's text is its name, SYMBOL_FILE and
 * the path of its source. */
#define DB_LINE_BITS 20
#define DB_NO_LINE \
	((UINT32_C(1) << DB_LINE_BITS) - 1) /* in the place of a line that is not known */

static inline uint64_t db_language_address(uint64_t slot, uint32_t line)
{
	return slot << DB_LINE_BITS | line;
}

/* Returns 0 if the line is not known. */
static inline uint32_t db_language_line(uint64_t address)
{
	return (address & DB_NO_LINE) == DB_NO_LINE ? 0 : address & DB_NO_LINE;
}

struct db_image {
	/* The content's hash in hex; empty where the content is unknown. If its names are from a
	 * debug file that is not the system's, "-" and the hash of that file follow. */
	uint32_t id;
	uint32_t kind;
	uint32_t path;
	uint32_t build_id;
	uint32_t debuglink;
	uint32_t debuglink_crc;
	uint32_t flags;
};

/* Whether an image id is empty or well formed, and so is safe in a path. */
bool db_image_id_is_safe(const char *id);

static inline bool db_image_is_kernels(const struct db_image *image)
{
	return image->kind == DB_IMAGE_KERNEL || image->kind == DB_IMAGE_MODULE ||
	       image->kind == DB_IMAGE_BPF;
}

/* Who ran. The pid, tid and cpu are stored plus one, so that 0 means "not kept". */
struct db_context {
	uint32_t event, app, comm, cgroup;
	uint32_t pid, tid, cpu;
	uint32_t labels; /* the names of the samples' labels, separated by commas */
	uint32_t container, pod, namespace;
	uint32_t title;	     /* what the process calls itself; see DB_HAS_TITLES */
	uint32_t executable; /* only if `app` is a link to it, by which it was started */
};

static inline uint32_t db_context_executable(const struct db_context *context)
{
	return context->executable ?: context->app;
}

/* Returns the context without the members that totals by application lack. */
static inline struct db_context db_context_of_app(const struct db_context *context)
{
	return (struct db_context){ .event = context->event,
				    .app = context->app,
				    .labels = context->labels,
				    .executable = context->executable };
}

/* A node in the trie of callers. */
struct db_frame {
	uint64_t address; /* within the call instruction, or of the interrupted one */
	uint32_t image;
	uint32_t caller; /* a frame's position plus one, always an earlier one; 0 for none */
};

/* A merge holds each frame whole, in an index, and in two sorted copies. */
#define DB_MEMORY_PER_FRAME 64

enum db_setup_flag {
	DB_HAS_THREADS = 1 << 0,
	DB_HAS_CPUS = 1 << 1,
	DB_HAS_STACKS = 1 << 2,
	DB_USER_ONLY = 1 << 3,	   /* kernel code was not sampled */
	DB_NO_COUNTERS = 1 << 4,   /* stored by earlier releases; it means nothing */
	DB_PER_THREAD = 1 << 5,	   /* each thread had a timer of its own */
	DB_IMPORTED = 1 << 6,	   /* from a perf.data, which `boot_id` identifies */
	DB_IMPORT_ENDS = 1 << 7,   /* the import ends with this slice */
	DB_GUESSED_TIMES = 1 << 8, /* the recording had no wall clock */
	DB_HAS_REGISTERS = 1 << 9, /* the timeline has user registers */
	DB_HAS_TITLES = 1 << 10,
};

/* How a recorder was set up. */
struct db_setup {
	uint32_t run;
	uint32_t host, boot_id;
	uint32_t cgroup;  /* the only cgroup watched, if any */
	uint32_t command; /* the command of a recording, if any */
	uint32_t flags;
	uint32_t cpus;
	uint32_t nodes; /* the CPUs of each NUMA node, as in "0:0-3 1:4-7"; only with a timeline */
};

enum db_counter {
	/* The kernel's accounting for the whole machine, in nanoseconds over all CPUs. */
	DB_BUSY,
	DB_IDLE,
	DB_IOWAIT,
	DB_STEAL,
	DB_PRESSURE, /* wall time in which some task waited for a CPU */
	/* For what was watched, where the kernel accounts for it. */
	DB_WATCHED_BUSY,
	DB_WATCHED_KNOWN,   /* wall time for which DB_WATCHED_BUSY was measured */
	DB_QUOTA_THROTTLED, /* time held back by a cgroup's CPU limit */
	/* Losses of detail. */
	DB_LOST_MAPPING_RECORDS,
	DB_SHED_PIDS,	  /* samples stored without a pid */
	DB_SHED_CONTEXTS, /* samples stored under [other] */
	DB_CPU_CHANGES,	  /* times that CPUs came, went or slept */
	/* Samples by how their stack ends. */
	DB_STACKS_WHOLE,
	DB_STACKS_KERNEL_ONLY, /* there was no user part */
	DB_CUT_COPY,
	DB_CUT_NO_RULE,
	DB_CUT_BAD_FRAME,
	DB_CUT_OVERLOAD,
	DB_CUT_FRAME_POINTERS,
	/* Wall time for which sampling was cut back, by the limit and by what used most of it. */
	DB_CPU_LIMIT_BY_SAMPLES,
	DB_CPU_LIMIT_BY_STORING,
	DB_MEMORY_LIMIT_BY_TABLES,
	DB_MEMORY_LIMIT_BY_MAPPINGS,
	DB_MEMORY_LIMIT_BY_OTHER,
	DB_COUNTER_COUNT
};

#define DB_FIRST_CUT DB_CUT_COPY
#define DB_LAST_CUT DB_CUT_FRAME_POINTERS

struct db_slice {
	uint64_t first, last; /* sequence numbers; they differ in a rolled-up slice */
	int64_t start, end;   /* wall time */
	int64_t monotonic;    /* the monotonic time at the start */
	int64_t covered;      /* how long sampling was on */
	uint32_t setup;
	uint32_t mark; /* the name of the mark at its end, if any */
	uint64_t counters[DB_COUNTER_COUNT];
};

/* The stored slices that one slice of a summary stands for. They have no gap between them, and
 * agree in their setup, events and rates. */
struct db_span {
	uint64_t slices;
	int64_t last_start; /* of the last of them */
	int64_t longest;
	uint32_t level; /* an enum db_level */
};

/* Other columns follow these in the event stats, so this list cannot grow. */
enum db_loss {
	DB_LOST_RING,	/* the ring was full */
	DB_LOST_STORE,	/* the database could not take them */
	DB_LOST_DAMAGE, /* a repair found their file unreadable */
	DB_LOSS_COUNT
};

enum db_event_flag {
	DB_EVENT_TIME = 1 << 0,	      /* its weight is nanoseconds */
	DB_EVENT_CYCLES = 1 << 1,     /* its weight is in proportion to CPU time */
	DB_EVENT_PARTIAL = 1 << 2,    /* it leaves out user code, the kernel or some cores */
	DB_EVENT_EXACT = 1 << 3,      /* its addresses have no skid */
	DB_EVENT_WITHIN = 1 << 4,     /* its addresses are of an instruction's last byte */
	DB_EVENT_EXHAUSTIVE = 1 << 5, /* every occurrence is a sample */
	DB_EVENT_LABELLED = 1 << 6,   /* its contexts have labels */
	DB_EVENT_WEIGHED = 1 << 7,    /* its weights hold at a lowered rate too; see reweigh.h */
};

/* One event in one slice. */
struct db_event_stats {
	uint32_t slice;
	uint32_t event;
	uint64_t frequency, period; /* one of them is 0 */
	uint64_t samples, weight;
	uint64_t cpu_ns;    /* the CPU time that `weight` stands for; 0 if it stands for none */
	uint64_t throttled; /* times that the kernel paused the event */
	uint64_t skipped;   /* samples that the kernel gave up although their ring had room */
	uint64_t omitted;   /* further samples that an archive's selection left out */
	uint64_t lost[DB_LOSS_COUNT];
	/* How long the event should have had a hardware counter, and how long it had one. Weights
	 * are scaled up by the ratio. */
	uint64_t enabled_ns, running_ns;
	uint32_t flags;
};

/* Where an image's symbols and rows are. */
struct db_section {
	uint32_t file; /* empty in a log record */
	uint64_t offset, size;
};

/* How far an epoch was rolled up. Only a sealed epoch has pids. Every roll-up but the last level
 * keeps what is needed to find a spike: the busiest quarter of an hour, and totals by application,
 * both in their original slices. */
enum db_level {
	DB_LEVEL_SEALED,
	DB_LEVEL_10_MINUTES,
	DB_LEVEL_HOURS,
	DB_LEVEL_DAYS,
	DB_LEVEL_BARE_DAYS,
	DB_LEVEL_COUNT
};

/* The true weight of each sample of one event in one slice. It overrides the stored weight. */
struct db_correction {
	uint32_t slice, event;
	uint64_t period;
};

/* All zeroes is empty. Decoded tables cannot be added to. */
struct db_tables {
	struct strpool strings;
	SET(struct db_image) images;
	SET(struct db_context) contexts;
	SET(struct db_setup) setups;
	SET(struct db_frame) frames;
	VEC(struct db_slice) slices;
	VEC(struct db_event_stats) event_stats;
	VEC(struct db_section) sections;       /* one for each image */
	VEC(struct db_correction) corrections; /* found on reading, in order of their slices */
	uint32_t level;			       /* an enum db_level */
	uint32_t frame_count;		       /* known even where the frames were not read */
};

static inline const char *db_text(const struct db_tables *tables, uint32_t number)
{
	return strpool_get(&tables->strings, number);
}

static inline bool db_is_polled(const struct db_tables *tables, uint32_t event)
{
	return streq(db_text(tables, event), DB_POLLED_WAITS);
}

/* Whether the event is left out of reports that name no event, of totals, and of fleets. */
static inline bool db_is_aside(const struct db_tables *tables, uint32_t event)
{
	return db_is_polled(tables, event) || db_is_usage(db_text(tables, event)) ||
	       strncmp(db_text(tables, event), DB_BRANCH_RECORDS, strlen(DB_BRANCH_RECORDS)) == 0;
}

/* Whether the event is time off the CPU. The label of each of its contexts is then a kind of wait,
 * or is empty. */
static inline bool db_is_waiting(const struct db_tables *tables, uint32_t event)
{
	return db_is_polled(tables, event) || streq(db_text(tables, event), DB_OFF_CPU);
}

/* Returns the samples that count towards a total of all events. */
static inline uint64_t db_counted_samples(const struct db_tables *tables,
					  const struct db_event_stats *stats)
{
	return db_is_aside(tables, stats->event) ? 0 : stats->samples;
}

/* Returns the span of a slice that stands only for itself. */
static inline struct db_span db_span_of(const struct db_tables *tables,
					const struct db_slice *slice)
{
	return (struct db_span){ 1, slice->start, slice->end - slice->start, tables->level };
}

/* The kernel's figure is read just after a slice ends, so it may span a little longer. */
static inline uint64_t db_slice_pressure(const struct db_slice *slice)
{
	return MIN(slice->counters[DB_PRESSURE], (uint64_t)slice->covered);
}

/* The frames are encoded apart, because most reports do not need them. */
void db_tables_encode(const struct db_tables *tables, struct buf *out);
void db_frames_encode(const struct db_tables *tables, struct buf *out);
MUST_USE struct error *db_tables_decode(struct db_tables *tables, struct cursor *c);
MUST_USE struct error *db_frames_decode(struct db_tables *tables, struct cursor *c);
void db_tables_release(struct db_tables *tables);

/* Whether two images have the same bytes, whichever debug files named them. */
bool db_same_content(const struct db_tables *tables, const struct db_image *a,
		     const struct db_image *b);
/* The hash of an image's content alone, which users see as its id. It is added to the strings. */
uint32_t db_content_hash(struct db_tables *tables, const struct db_image *image);

/* Each returns the number in `to` of an entry of `from`, adding the entry if it is new. */
uint32_t db_copy_text(struct db_tables *to, const struct db_tables *from, uint32_t number);
uint32_t db_copy_image(struct db_tables *to, const struct db_tables *from, struct db_image image);
uint32_t db_copy_setup(struct db_tables *to, const struct db_tables *from, struct db_setup setup);
uint32_t db_copy_context(struct db_tables *to, const struct db_tables *from,
			 struct db_context context);
/* Returns the context with its texts as numbers in `to`, without adding the context itself. */
struct db_context db_context_in(struct db_tables *to, const struct db_tables *from,
				struct db_context context);
/* Appends a slice with its event stats; or with `merge`, adds it to the last one. */
uint32_t db_copy_slice(struct db_tables *to, const struct db_tables *from, uint32_t number,
		       bool merge);
/* Returns the position of the first event stats of this slice or a later one. Event stats are in
 * order of their slices. */
size_t db_first_stats(const struct db_tables *tables, uint32_t slice);
