#include "events/spe/packet.h"

#include "libbase/clock.h"

#define ADDRESS_BITS ((UINT64_C(1) << 56) - 1)

/* A header is a byte, or 0x2N and a byte. Bits 4 and 5 of its last byte give the payload's size. */
bool spe_packet_next(struct cursor *c, struct spe_packet *out)
{
	static const struct {
		uint8_t mask, value, index;
		enum spe_packet_kind kind;
	} headers[] = {
		{ 0xf8, 0xb0, 7, SPE_ADDRESS },	  { 0xf8, 0x98, 7, SPE_COUNTER },
		{ 0xff, 0x00, 0, SPE_PADDING },	  { 0xff, 0x01, 0, SPE_END },
		{ 0xff, 0x71, 0, SPE_TIMESTAMP }, { 0xcf, 0x42, 0, SPE_EVENTS },
		{ 0xcf, 0x43, 0, SPE_SOURCE },	  { 0xfc, 0x64, 3, SPE_CONTEXT },
		{ 0xfc, 0x48, 3, SPE_OPERATION },
	};
	struct cursor ahead = *c;
	unsigned first = cursor_byte(&ahead);
	bool is_extended = first >> 5 == 1;
	unsigned header = is_extended ? cursor_byte(&ahead) : first;
	/* Only addresses and counters have extended headers. The third entry of the table then
	 * matches an alignment packet. */
	size_t known = !is_extended ? ARRAY_LEN(headers) : first < 0x24 || !header ? 3 : 0;

	*out = (struct spe_packet){
		.payload = header >= 0x40
				   ? cursor_fixed(&ahead, (size_t)1 << (header >> 4 & 3), false)
				   : 0
	};
	for (size_t i = 0; i < known && !out->kind; i++) {
		if ((header & headers[i].mask) == headers[i].value) {
			out->kind = headers[i].kind;
			out->index =
				(header & headers[i].index) | (is_extended ? (first & 3) << 3 : 0);
		}
	}
	if (!ahead.overrun)
		*c = ahead;
	return !ahead.overrun;
}

uint64_t spe_address(uint64_t payload)
{
	return payload >> 55 & 1 ? payload | ~ADDRESS_BITS : payload & ADDRESS_BITS;
}

static void describe_address(struct spe_packet packet, struct buf *out)
{
	static const char *const names[] = { "PC", "TGT", "VA", "PA", "PBT" };

	if (packet.index >= ARRAY_LEN(names))
		buf_printf(out, "ADDRESS %u 0x%" PRIx64, packet.index, packet.payload);
	else if (packet.index == SPE_PHYSICAL)
		buf_printf(out, "PA 0x%" PRIx64, packet.payload & ADDRESS_BITS);
	else
		buf_printf(out, "%s 0x%" PRIx64, names[packet.index], spe_address(packet.payload));
	if (packet.index == SPE_PC || packet.index == SPE_TARGET || packet.index == SPE_LAST_TARGET)
		buf_printf(out, " el%u ns=%u", spe_level(packet.payload),
			   (unsigned)(packet.payload >> 63));
}

static void describe_events(uint64_t events, struct buf *out)
{
	static const char *const names[64] = {
		"EXCEPTION",
		"RETIRED",
		"L1D-ACCESS",
		"L1D-REFILL",
		"TLB-ACCESS",
		"TLB-WALK",
		"NOT-TAKEN",
		"MISPRED",
		"LLC-ACCESS",
		"LLC-MISS",
		"REMOTE",
		"MISALIGNED",
		[17] = "PARTIAL-PREDICATE",
		"EMPTY-PREDICATE",
	};

	buf_puts(out, "EV");
	for (unsigned bit = 0; bit < ARRAY_LEN(names); bit++) {
		if (events >> bit & 1 && names[bit])
			buf_printf(out, " %s", names[bit]);
		else if (events >> bit & 1)
			buf_printf(out, " BIT%u", bit);
	}
}

static void describe_operation(struct spe_packet packet, struct buf *out)
{
	bool is_special = (packet.payload & 0xe2) == 2;

	if (packet.index == SPE_BRANCH)
		buf_printf(out, "B%s%s", packet.payload & 1 ? " COND" : "",
			   packet.payload & 2 ? " INDIRECT" : "");
	else if (packet.index == SPE_LOAD_OR_STORE)
		buf_printf(out, "%s%s%s", packet.payload & 1 ? "ST" : "LD",
			   is_special && (packet.payload & 4) ? " ATOMIC" : "",
			   is_special && (packet.payload & 8) ? " EXCLUSIVE" : "");
	else
		buf_printf(out, "OTHER 0x%" PRIx64, packet.payload);
}

static void describe(struct spe_packet packet, int64_t time, struct buf *out)
{
	static const char *const counters[] = { "TOT", "ISSUE", "XLAT" };

	switch (packet.kind) {
	case SPE_ADDRESS:
		describe_address(packet, out);
		break;
	case SPE_COUNTER:
		buf_printf(out, "LAT %" PRIu64 " %s", packet.payload,
			   packet.index < ARRAY_LEN(counters) ? counters[packet.index] : "OTHER");
		break;
	case SPE_EVENTS:
		describe_events(packet.payload, out);
		break;
	case SPE_OPERATION:
		describe_operation(packet, out);
		break;
	case SPE_SOURCE:
		buf_printf(out, "SOURCE %" PRIu64, packet.payload);
		break;
	case SPE_CONTEXT:
		buf_printf(out, "CONTEXT %" PRIu64 " el%u", packet.payload, packet.index + 1);
		break;
	case SPE_TIMESTAMP:
		buf_printf(out, "TS %" PRIu64 " ticks = %" PRId64 ".%09" PRId64 " s",
			   packet.payload, time / SECOND, time % SECOND);
		break;
	default:
		buf_puts(out, packet.kind == SPE_END	   ? "END"
			      : packet.kind == SPE_PADDING ? "PAD"
							   : "UNKNOWN");
	}
}

void spe_packets_describe(struct cursor record, int64_t time, struct buf *out)
{
	struct spe_packet packet;

	for (size_t start = record.at; spe_packet_next(&record, &packet); start = record.at) {
		while (packet.kind == SPE_PADDING && record.at - start < 10 &&
		       cursor_left(&record) && !record.data[record.at])
			record.at++;
		for (size_t at = start; at < start + 10; at++) {
			if (at < record.at)
				buf_printf(out, "%02x ", record.data[at]);
			else
				buf_puts(out, "   ");
		}
		describe(packet, time, out);
		buf_byte(out, '\n');
	}
}
