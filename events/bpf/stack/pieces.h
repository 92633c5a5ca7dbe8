/* Sends the parts of a stack that the kernel's copy would lack. That copy has a largest size, and
 * ends at the first page that was never touched. Each piece is a record before its sample. */
#pragma once

#include "events/bpf/stack/extent.h"

#define MOST_HOLES 16	       /* each costs a fault */
#define AFTER_HOLES (64 << 10) /* what is then taken from the stack's end */
#define MOST_STEPS 512
#define LARGEST_COPY_PAGES 16
#define BESIDE_PIECE 256 /* about the size of the rest of its record */

struct piece_sender {
	struct stack_extent extent;
	__u64 at, end;
	__s64 left; /* how many more bytes may be sent */
	__u64 sent;
	__u32 output, holes;
	struct stack_piece piece;
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, 1);
	__type(key, __u32);
	__type(value, struct piece_sender);
} senders SEC(".maps");

/* The loader gives it OUTPUTS_PER_CPU entries for each CPU. */
struct {
	__uint(type, BPF_MAP_TYPE_PERF_EVENT_ARRAY);
	__uint(key_size, sizeof(__u32));
	__uint(value_size, sizeof(__u32));
} outputs SEC(".maps");

struct sending {
	void *context;
	struct piece_sender *sender;
};

static __always_inline void send_piece(void *context, struct piece_sender *s, __u64 address,
				       __u64 size)
{
	s->piece.tag = PAYLOAD_STACK;
	s->piece.address = address;
	s->left -= (__s64)size;
	s->sent += size + BESIDE_PIECE;
	if (bpf_perf_event_output(context, &outputs, s->output, &s->piece.tag,
				  PIECE_HEAD + at_most(size, PIECE_SIZE)) != 0)
		s->left = 0;
}

static long send_page(__u32 number, const struct sending *sending)
{
	struct piece_sender *s = sending->sender;
	__u64 at = s->at;

	(void)number;
	if (at >= s->end || s->left <= 0)
		return 1;
	s->at = (at | (PIECE_SIZE - 1)) + 1;
	__u64 size = at_most((s->at < s->end ? s->at : s->end) - at, PIECE_SIZE);

	if (read_user(s->piece.bytes, at, size)) {
		send_piece(sending->context, s, at, size);
	} else if (++s->holes == MOST_HOLES && s->at + AFTER_HOLES < s->end) {
		s->at = (s->end - AFTER_HOLES) & ~(PIECE_SIZE - 1ULL);
	}
	return 0;
}

static __always_inline void send_range(struct sending *sending, __u64 start, __u64 end)
{
	sending->sender->at = start & ~7ULL;
	sending->sender->end = (end + 7) & ~7ULL;
	sending->sender->holes = 0;
	if (start < end)
		bpf_loop(MOST_STEPS, send_page, sending, 0);
}

/* Returns how many bytes from the stack pointer on the kernel can copy, up to `most`. */
static __always_inline __u64 size_before_hole(__u64 sp, __u64 most)
{
	__u64 size = PIECE_SIZE - sp % PIECE_SIZE;
	__u8 byte;

	for (int page = 0; page < LARGEST_COPY_PAGES && size < most; page++, size += PIECE_SIZE) {
		if (!read_user(&byte, sp + size, 1))
			return size;
	}
	return most;
}

/* Sends up to `room` bytes, and returns how many the kernel should copy with the sample. */
static __noinline __u64 send_pieces(void *context, struct piece_sender *s, __u64 full, __u64 room)
{
	const struct stack_extent *extent = &s->extent;
	struct sending sending = { context, s };
	__u64 size = extent->end - extent->sp;
	__u64 copied = size_before_hole(extent->sp, size < full ? size : full);

	s->sent = 0;
	s->left = (__s64)(room - copied);
	send_range(&sending, extent->sp + copied, extent->end);
	if (extent->has_place && s->left > 0) {
		__builtin_memcpy(s->piece.bytes, &extent->place, sizeof(extent->place));
		send_piece(context, s, GOROUTINE_PLACE, sizeof(extent->place));
	}
	send_range(&sending, extent->goroutine.start, extent->goroutine.end);
	send_range(&sending, extent->ordinary.start, extent->ordinary.end);
	return copied;
}
