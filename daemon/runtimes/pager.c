#include "daemon/runtimes/pager.h"

#include "daemon/proc/memory.h"
#include "daemon/threads/work_queue.h"
#include "libbase/clock.h"
#include "libbase/hash.h"

#define SLOTS 256
#define SAME_PAGE_PAUSE SECOND
#define SAME_SLOT_PAUSE (20 * MILLISECOND)
#define PAGE_BITS 12

struct request {
	uint32_t pid;
	uint64_t address;
};

struct pager {
	struct work_queue *queue;
	struct touched {
		uint64_t page; /* a hash of it and its process */
		int64_t at;
	} slots[SLOTS];
};

static void touch(void *context, void *own, void *job)
{
	scoped(free_pointer) struct request *request = job;
	char byte;

	(void)context, (void)own;
	memory_read(request->pid, request->address, &byte, 1);
}

struct pager *pager_new(void)
{
	struct pager *pager = ecalloc(1, sizeof(*pager));

	pager->queue = work_queue_new(&(struct work_queue_config){
		.run = touch, .stall = SECOND, .max_threads = 2, .max_per_device = 2 });
	return pager;
}

bool pager_free(struct pager *pager)
{
	if (pager && !work_queue_close(pager->queue))
		return false;
	free(pager);
	return true;
}

void pager_request(struct pager *pager, uint32_t pid, uint64_t address, int64_t now)
{
	uint64_t process = hash_word(hash_seed, pid);
	uint64_t page = hash_word(process, address >> PAGE_BITS);
	struct touched *last = &pager->slots[page % SLOTS];
	struct work_key key = { .file = process };

	if (now < last->at + (last->page == page ? SAME_PAGE_PAUSE : SAME_SLOT_PAUSE) ||
	    work_queue_backlog(pager->queue) >= SLOTS ||
	    work_queue_is_hung(pager->queue, key, SECOND))
		return;
	struct request *request = ecalloc(1, sizeof(*request));

	*last = (struct touched){ page, now };
	*request = (struct request){ pid, address };
	work_queue_push_for(pager->queue, request, key);
	work_queue_kick(pager->queue);
}
