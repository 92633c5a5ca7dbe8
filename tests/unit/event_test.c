/* Tests the parsing, naming and encoding of events, on made-up PMU descriptions. */
#include <linux/hw_breakpoint.h>
#include <linux/perf_event.h>

#include "events/spec/memory.h"
#include "events/spec/parse.h"
#include "libbase/os/file.h"
#include "libbase/text/text.h"
#include "pp/group/ratio.h"
#include "tests/unit/test.h"

/* Each entry is PATH=CONTENTS. */
static const char *const intel_hybrid[] = {
	"cpu_core/type=4",
	"cpu_core/cpus=0-15",
	"cpu_core/format/event=config:0-7",
	"cpu_core/format/umask=config:8-15",
	"cpu_core/format/edge=config:18",
	"cpu_core/format/cmask=config:24-31",
	"cpu_core/format/ldlat=config1:0-15",
	"cpu_core/events/cpu-cycles=event=0x3c",
	"cpu_core/events/mem-loads=event=0xcd,umask=0x1,ldlat=3",
	"cpu_core/events/slots=event=0x00,umask=0x4",
	"cpu_atom/type=10",
	"cpu_atom/cpus=16-23",
	"cpu_atom/format/event=config:0-7",
	"cpu_atom/format/umask=config:8-15",
	"cpu_atom/format/ldlat=config1:0-15",
	"cpu_atom/events/mem-loads=event=0xd0,umask=0x5,ldlat=3",
	"power/type=27",
	"power/cpumask=0",
	"power/format/event=config:0-7",
	"power/events/energy-pkg=event=0x02",
	"power/events/energy-pkg.scale=2.3283064365386962890625e-10",
	"power/events/energy-pkg.unit=Joules",
	"software/type=1",
	NULL
};
static const char *const amd[] = { "cpu/type=4",
				   "cpu/format/event=config:0-7,32-35",
				   "cpu/format/umask=config:8-15",
				   "cpu/events/cache-misses=event=0x64,umask=0x09",
				   "ibs_op/type=11",
				   "ibs_op/format/cnt_ctl=config:19",
				   "amd_l3/type=13",
				   "amd_l3/cpumask=0,8",
				   "amd_l3/format/event=config:0-7",
				   NULL };
static const char *const neoverse[] = { "armv8_pmuv3_0/type=8",
					"armv8_pmuv3_0/cpus=0-63",
					"armv8_pmuv3_0/format/event=config:0-15",
					"armv8_pmuv3_0/format/long=config1:0",
					"armv8_pmuv3_0/events/l1d_cache_refill=event=0x0003",
					"arm_spe_0/type=9",
					"arm_spe_0/cpumask=0-63",
					"arm_spe_0/format/inv_event_filter=config3:0-63",
					"arm_spe_0/format/jitter=config:16",
					"arm_spe_0/format/load_filter=config:33",
					"arm_spe_0/format/store_filter=config:34",
					"arm_cmn_0/type=10",
					"arm_cmn_0/cpumask=0",
					"arm_cmn_0/format/type=config:0-15",
					"arm_cmn_0/format/wp_val=config1:0-63",
					"arm_cmn_0/events/watchpoint_up=type=0x7770,wp_val=?",
					NULL };
static const char *const no_counters[] = { "software/type=1", NULL };

static struct pmus imitate(const char *const *entries)
{
	struct pmus pmus;

	setenv("LIBPFM_FORCE_PMU", "skl", 1);
	for (; *entries; entries++) {
		scoped(free_pointer) char *path = eformat("%s/%.*s", test_path("pmus"),
							  (int)strcspn(*entries, "="), *entries);
		scoped(free_pointer) char *dir = estrndup(path, (size_t)(path_base(path) - path));
		scoped(free_pointer) char *text = eformat("%s\n", strchr(*entries, '=') + 1);

		CHECK_EQ(dir_make_path(dir), 0);
		test_write_file(path, text, strlen(text));
	}
	pmus_load(test_path("pmus"), &pmus);
	return pmus;
}

static struct event one(const struct pmus *pmus, const char *spec)
{
	scoped(event_list_release) struct event_list events = { 0 };

	CHECK_OK(events_parse(pmus, spec, &events));
	CHECK(events.len == 1);
	return *events.at;
}

static struct error *refusal(const struct pmus *pmus, const char *spec)
{
	scoped(event_list_release) struct event_list events = { 0 };

	return events_parse(pmus, spec, &events);
}

static struct encoding on_cpu(const struct pmus *pmus, const char *spec, int cpu)
{
	struct event event = one(pmus, spec);
	const struct encoding *found = encoding_for_cpu(pmus->root, &event, cpu);

	return found ? *found : (struct encoding){ .type = UINT32_MAX };
}

TEST(a_hybrid_machine_gets_an_encoding_for_each_type_of_core)
{
	scoped(pmus_release) struct pmus pmus = imitate(intel_hybrid);

	CHECK_EQ(on_cpu(&pmus, "instructions", 15).config[0], UINT64_C(4) << 32 | 1);
	CHECK_EQ(on_cpu(&pmus, "instructions", 16).config[0], UINT64_C(10) << 32 | 1);
	CHECK_EQ(on_cpu(&pmus, "LLC-load-misses", 23).config[0], UINT64_C(10) << 32 | 0x10002);
	CHECK_EQ(on_cpu(&pmus, "llc-load-misses", 23).type, PERF_TYPE_HW_CACHE);
	CHECK_EQ(on_cpu(&pmus, "r01c2", 0).type, 4);
	CHECK_EQ(on_cpu(&pmus, "R01C2", 20).type, 10);
	CHECK_EQ(on_cpu(&pmus, "cpu/event=0x3c,umask=1/", 20).config[0], 0x13c);
	CHECK_EQ(on_cpu(&pmus, "mem-loads", 0).config[0], 0x1cd);
	CHECK_EQ(on_cpu(&pmus, "mem-loads", 16).config[0], 0x5d0);
	CHECK_EQ(on_cpu(&pmus, "cpu/ldlat=30,mem-loads/pp", 16).config[1], 30);
	CHECK_EQ(on_cpu(&pmus, "cpu_core/event=1,edge,cmask=0xff/", 3).config[0], 0xff040001);
	CHECK_EQ(on_cpu(&pmus, "slots", 16).type, UINT32_MAX);
	CHECK(one(&pmus, "slots").misses_cores && one(&pmus, "cpu_atom/r3c/").misses_cores);
	CHECK(!one(&pmus, "cycles").misses_cores && one(&pmus, "faults").encoding_count == 1);
	struct event energy = one(&pmus, "Energy-Pkg");

	CHECK(energy.kind == EVENT_DEVICE && streq(energy.scaled_unit, "Joules") &&
	      energy.scale > 2e-10);
	CHECK_EQ(on_cpu(&pmus, "power/energy-pkg/", 1).type, UINT32_MAX);
	CHECK_FAILS(refusal(&pmus, "cpu_atom/edge/"), "its fields are event, ldlat, umask");
	CHECK_FAILS(refusal(&pmus, "uncore/event=1/"), "cpu_atom, cpu_core, power");
}

TEST(amds_event_numbers_lie_in_two_places)
{
	scoped(pmus_release) struct pmus pmus = imitate(amd);

	CHECK_EQ(on_cpu(&pmus, "cpu/event=0x28f,umask=0x03/", 100).config[0], 0x20000038f);
	CHECK_EQ(on_cpu(&pmus, "cache-misses", 0).config[0], PERF_COUNT_HW_CACHE_MISSES);
	CHECK_EQ(on_cpu(&pmus, "cpu/cache-misses/", 0).config[0], 0x964);
	CHECK_EQ(on_cpu(&pmus, "ibs_op//", 5).type, 11);
	CHECK_EQ(on_cpu(&pmus, "IBS_OP/cnt_ctl=1/", 5).config[0], 1 << 19);
	CHECK_EQ(on_cpu(&pmus, "amd_l3/event=4/", 8).type, 13);
	CHECK_EQ(on_cpu(&pmus, "amd_l3/event=4/", 9).type, UINT32_MAX);
	CHECK_FAILS(refusal(&pmus, "cpu/event=0x1000/"), "does not fit its 12 bits");
}

TEST(a_neoverse_machines_cores_answer_to_cpu)
{
	scoped(pmus_release) struct pmus pmus = imitate(neoverse);

	CHECK_EQ(pmus.cores, 1);
	CHECK_EQ(on_cpu(&pmus, "cycles", 63).config[0], PERF_COUNT_HW_CPU_CYCLES);
	CHECK_EQ(on_cpu(&pmus, "L1D_CACHE_REFILL", 1).config[0], 3);
	CHECK_EQ(on_cpu(&pmus, "l1d_cache_refill:u", 1).type, 8);
	CHECK_EQ(on_cpu(&pmus, "cpu/event=0x4004,long/", 1).config[1], 1);
	CHECK_EQ(on_cpu(&pmus, "r11", 1).type, 8);
	CHECK_EQ(on_cpu(&pmus, "arm_cmn_0/watchpoint_up,wp_val=0xffffffffffffffff/", 0).config[1],
		 UINT64_MAX);
	CHECK_FAILS(refusal(&pmus, "arm_cmn_0/watchpoint_up/"), "needs a value for wp_val");
	CHECK_FAILS(refusal(&pmus, "arm_spe_0/inv_event_filter=1/"), "config3");
}

static struct event_list memory_events_of(const char *const *machine)
{
	scoped(pmus_release) struct pmus pmus = imitate(machine);
	struct event_list found = { 0 };

	memory_events_find(&pmus, &found);
	return found;
}

TEST(intels_memory_events)
{
	scoped(event_list_release) struct event_list found = memory_events_of(intel_hybrid);

	CHECK_EQ(found.len, 2);
	vec_each(event, &found)
		CHECK(event->precise == 2 && event->encodings->config[1] == 30);
}

TEST(amds_memory_event)
{
	scoped(event_list_release) struct event_list found = memory_events_of(amd);

	CHECK(found.len == 1 && found.at->kind == EVENT_DEVICE && strstr(found.at->name, "ibs_op"));
}

TEST(arms_memory_event)
{
	scoped(event_list_release) struct event_list found = memory_events_of(neoverse);

	CHECK(found.len == 1 && found.at->is_spe);
	CHECK_EQ(found.at->encodings->config[0], UINT64_C(3) << 33 | 1 << 16);
}

TEST(the_makers_names_come_from_libpfm)
{
	scoped(pmus_release) struct pmus pmus = imitate(amd);

#if defined HAVE_PERFMON_PFMLIB_PERF_EVENT_H && defined __x86_64__
	/* Skylake's codes, as in Intel's tables. */
	CHECK_EQ(on_cpu(&pmus, "MEM_LOAD_RETIRED:L3_MISS", 0).config[0] & 0xffff, 0x20d1);
	CHECK_EQ(on_cpu(&pmus, "mem_load_retired.l3_miss:pp", 0).config[0] & 0xffff, 0x20d1);
	CHECK_EQ(on_cpu(&pmus, "skl::mem_load_retired:l1_hit", 0).config[0] & 0xffff, 0x01d1);
	CHECK_EQ(on_cpu(&pmus, "MEM_LOAD_RETIRED:6000:0x20:0:1", 0).config[0] & 0xffff, 0x20d1);
	CHECK_EQ(one(&pmus, "MEM_LOAD_RETIRED:6000:l3_miss").rate.period, 6000);
	CHECK_FAILS(refusal(&pmus, "mem_load_retired:l9_miss"), "l3_miss");
	CHECK_FAILS(refusal(&pmus, "mem_lod_retired"), "did you mean 'mem_load_retired'");
#else
	CHECK_FAILS(refusal(&pmus, "mem_load_retired"), "no such event");
#endif
}

TEST(an_event_has_one_name_however_it_is_written)
{
	static const char *const cases[][2] = {
		{ "CPU-Cycles", "cycles" },
		{ " faults:U ", "page-faults:u" },
		{ "page_faults/PERIOD=10/KU", "page-faults:uk" },
		{ "cycles:pp:k", "cycles:kpp" },
		{ "{instructions}:u", "instructions:u" },
		{ "l1-DCACHE-load-misses", "L1-dcache-load-misses" },
		{ "CPU/Event=0x3C, umask=0/u", "cpu/event=0x3c,umask=0/u" },
		{ "cpu/event=1,name=Mine,freq=5/", "Mine" },
		{ "cpu_clk_unhalted:100000", "CPU_CLK_UNHALTED" },
		{ "CPU_CLK_UNHALTED:100000:0x00:0:1", "CPU_CLK_UNHALTED:u" },
		{ "cs:1:0:1:1", "context-switches" },
		{ "MEM:0x60AB00/8:W:U", "mem:0x60ab00/8:w:u" },
		{ "mem:4096", "mem:4096:rw" },
		{ "mem:ns::Counter<int, 2>::i+8/4:wr", "mem:ns::Counter<int, 2>::i+8/4:rw" },
		{ "mem:up:w/period=2/", "mem:up:w" },
	};
	scoped(pmus_release) struct pmus pmus = imitate(amd);

	for (size_t i = 0; i < ARRAY_LEN(cases); i++) {
		struct event event = one(&pmus, cases[i][0]);
		scoped(free_pointer) char *selected = event_stored_name(event.name);

		assert_string_equal(event.name, cases[i][1]);
		assert_string_equal(selected, cases[i][1]);
	}
	struct event event = one(&pmus, "mem:0x1002:w");

	CHECK(event.access == HW_BREAKPOINT_W && event.encodings->config[2] == 2);
	event = one(&pmus, "INST_RETIRED:500000:0:1:0");
	CHECK(event.rate.period == 500000 && event.modifiers == ONLY_KERNEL);
	CHECK_EQ(event.encodings->config[0], PERF_COUNT_HW_INSTRUCTIONS);
}

TEST(a_list_of_events_is_split_outside_their_slashes)
{
	scoped(pmus_release) struct pmus pmus = imitate(amd);
	scoped(event_list_release) struct event_list events = { 0 };

	CHECK_OK(events_parse(&pmus, "mem:8/8:w,cpu/event=1,umask=2/, {cs,faults}:k,cycles,CYCLES,",
			      &events));
	CHECK_EQ(events.len, 5);
	assert_string_equal(events.at[2].name, "context-switches:k");
	assert_string_equal(events.at[4].name, "cycles");
}

TEST(a_malformed_event_gets_its_reason)
{
	static const char *const cases[][2] = {
		{ "", "no event is named" },
		{ "cylces", "did you mean 'cycles'" },
		{ "cycles:z", "u (user)" },
		{ "cycles/period=0/", "not a rate" },
		{ "cycles/umask=1/", "no field 'umask=1'" },
		{ "cycles/period=1/,cycles", "twice" },
		{ "cpu/event=1", "second slash" },
		{ "cpu/event=1/", "no hardware counters" },
		{ "r3c", "cpu-clock" },
		{ "CPU_CLK_UNHALTED:0", "count" },
		{ "CPU_CLK_UNHALTED:-5", "count" },
		{ "CPU_CLK_UNHALTED:99999999999999999999", "count" },
		{ "CPU_CLK_UNHALTED:9:0:2", "kernel" },
		{ "CPU_CLK_UNHALTED:9:0:0:0", "both" },
		{ "CPU_CLK_UNHALTED:9:0:1:1:1", "NAME:count" },
		{ "faults:9:3", "no unit masks" },
		{ "mem:", "address is missing" },
		{ "mem:0x1g", "not a number" },
		{ "mem:0x1000/3:w", "1, 2, 4 or 8" },
		{ "mem:0x1002/4:w", "multiple" },
		{ "mem:0x1000:q", "not an access" },
		{ "mem:0x1000:wx", "two events" },
		{ "off-cpu:u", "no modifiers" },
		{ "cpu-clock/name=off-cpu/", "choose another" },
		{ "mem:Foo:w,mem:foo:w", "twice" },
		{ "cycles/name=x/,cpu-clock/name=x/", "twice" },
	};
	scoped(pmus_release) struct pmus pmus = imitate(no_counters);

	for (size_t i = 0; i < ARRAY_LEN(cases); i++)
		CHECK_FAILS(refusal(&pmus, cases[i][0]), cases[i][1]);
}

TEST(any_text_is_an_event_or_an_error)
{
	static const char *const pieces[] = { "cycles", "cpu", "mem",	"r",	  ":",	  ":",
					      "/",	"/",   ",",	"=",	  "0x",	  "1",
					      "8",	"u",   "w",	"{",	  "}",	  "+",
					      "<",	" ",   "event", "period", "name", "\xff" };
	scoped(pmus_release) struct pmus pmus = imitate(amd);
	unsigned accepted = 0;

	for (int round = 0; round < 1500; round++) {
		scoped(buf_release) struct buf text = { 0 };

		buf_puts(&text,
			 (const char *[]){ "cycles:", "cpu/", "mem:", "cycles/" }[round % 4]);
		for (uint64_t left = test_random(7); left; left--)
			buf_puts(&text, pieces[test_random(ARRAY_LEN(pieces))]);
		free(event_stored_name(buf_text(&text)));
		accepted += !failed(refusal(&pmus, buf_text(&text)));
	}
	CHECK(accepted > 50 && accepted < 1000);
}

TEST(a_ratio_is_to_the_event_that_explains_it_in_the_same_code)
{
	const struct rated events[] = { { "cycles:u" },	       { "cycles:pp" },
					{ "instructions" },    { "cache-misses" },
					{ "dTLB-loads" },      { "dTLB-load-misses" },
					{ "cpu-clock", true }, { "page-faults" },
					{ "instructions:k" } };
	const size_t bases[] = { 6, 6, 1, 2, 6, 4, SIZE_MAX, 6, 6 };

	for (size_t i = 0; i < ARRAY_LEN(events); i++) {
		struct ratio ratio;

		CHECK_EQ(ratio_choose(events, ARRAY_LEN(events), i, &ratio) ? ratio.base : SIZE_MAX,
			 bases[i]);
	}
}
