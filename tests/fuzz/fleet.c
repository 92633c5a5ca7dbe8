/* Fuzz targets for a fleet's address, credentials and answers, and for a relay's requests. */
#include "pp/fleet/fleet.h"
#include "libbase/text/text.h"
#include "libdb/format/block.h"
#include "pp/fleet/push/accounts.h"
#include "pp/fleet/push/relay.h"
#include "pp/fleet/push/summarize.h"
#include "pp/query/run.h"
#include "pp/report/report.h"
#include "tests/fuzz/fuzz.h"

#define ADDRESS "clickhouse://fuzz.invalid/fleet"

static struct cursor replies;

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's name
__typeof__(http_post) __wrap_http_post;

/* Each reply is a le16 size and its bytes. Nothing leaves the process. */
struct error *__wrap_http_post(const struct http_request *request, struct http_reply *out)
{
	size_t size = cursor_fixed(&replies, 2, false);
	struct cursor body = cursor_part(&replies, MIN(size, cursor_left(&replies)));

	fuzz_touch(request->url);
	if (replies.overrun)
		return error_failed("no more replies");
	buf_release(&out->body);
	buf_put(&out->body, body.data, body.len);
	out->status = body.len >= 5 && memcmp(body.data, "Code:", 5) == 0 ? 500 : 200;
	return NULL;
}
// NOLINTEND(bugprone-reserved-identifier)

void fuzz_login(struct cursor input)
{
	scoped(fleet_address_release) struct fleet_address address = { 0 };
	scoped(fleet_login_release) struct fleet_login login = { 0 };
	scoped(accounts_release) struct accounts accounts = { 0 };
	scoped(free_pointer) char *text = fuzz_text(input);

	error_free(fleet_address_parse(text, &address));
	vec_each(node, &address.nodes)
		fuzz_touch(*node);
	error_free(fleet_login_read(fuzz_file(input, NULL), &login));
	fuzz_touch(login.user);
	fuzz_touch(login.password);
	fleet_address_release(&address);
	error_free(fleet_destination_parse(text, &address));
	error_free(accounts_read(fuzz_file(input, NULL), &accounts));
	accounts_admit(&accounts, "web1", text);
}

/* The input is a request's le16 size, its payload without a block header, and ClickHouse's
 * replies. */
void fuzz_relay(struct cursor input)
{
	scoped(client_release) struct client client = { 0 };
	scoped(sender_release) struct sender sender = { .client = &client, .host = "web1" };
	scoped(buf_release) struct buf request = { 0 };
	scoped(buf_release) struct buf reply = { 0 };
	size_t size = cursor_fixed(&input, 2, false);
	struct cursor payload = cursor_part(&input, MIN(size, cursor_left(&input)));
	size_t start = block_begin(&request);

	buf_put(&request, payload.data, payload.len);
	block_end(&request, start);
	replies = input;
	error_free(fleet_address_parse(ADDRESS, &client.address)
			   ?: relay_answer(&sender, cursor_of(&request), &reply));
}

static struct error *administer(void)
{
	scoped(client_release) struct client client = { 0 };
	struct fleet_facts facts;
	uint64_t days;

	TRY(fleet_address_parse(ADDRESS, &client.address));
	TRY(schema_ensure(&client, NULL, &facts));
	return schema_expire(&client, 30000, &days);
}

static struct error *summarize(void)
{
	scoped(client_release) struct client client = { 0 };
	scoped(texts_release) struct texts notes = { 0 };
	scoped(summarizer_release) struct summarizer summarizer = { &client, .notes = &notes };

	TRY(fleet_address_parse(ADDRESS, &client.address));
	return summarizer_run(&summarizer, 1800000000 * SECOND);
}

/* The first byte chooses the query. */
void fuzz_fleet(struct cursor input)
{
	static const struct {
		const char *keys, *since;
		enum call_view view;
		bool filters;
		size_t max_buckets;
	} questions[] = {
		{ .keys = "image,symbol" },
		{ .keys = "time,host,app,unit,pid" },
		{ .keys = "line" },
		{ .keys = "symbol", .view = VIEW_CALLERS },
		{ .keys = "address", .filters = true },
		{ .keys = "image", .since = "deploy" },
		{ .keys = "time,symbol", .max_buckets = 2 },
	};
	size_t chosen = cursor_byte(&input) % (ARRAY_LEN(questions) + 2);
	scoped(query_release) struct query query = { .selection = SELECTION_DEFAULT,
						     .step = SECOND };
	scoped(texts_release) struct texts notes = { 0 };
	scoped(symbolizer_release) struct symbolizer symbolizer = { .notes = &notes };
	scoped(profile_release) struct profile profile = { 0 };
	scoped(page_release) struct page page = { 0 };

	replies = input;
	if (chosen >= ARRAY_LEN(questions)) {
		error_free(chosen == ARRAY_LEN(questions) ? administer() : summarize());
		return;
	}
	struct report_settings settings = { .view = questions[chosen].view };

	error_free(keys_parse(questions[chosen].keys, &settings.keys));
	query.needs = report_needs(&settings);
	query.max_buckets = questions[chosen].max_buckets;
	query.selection.database = ADDRESS;
	if (questions[chosen].filters) {
		texts_add(&query.selection.apps, "server");
		texts_add(&query.selection.images, "*");
		texts_add(&query.selection.symbols, "f*");
	}
	error_free(fleet_open(&query.selection, questions[chosen].since, NULL)
			   ?: query_run(&query, &symbolizer, &profile)
			   ?: report_write(&profile, &settings, &page));
}
