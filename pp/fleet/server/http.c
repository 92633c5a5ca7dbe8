#include "pp/fleet/server/http.h"

#include "libbase/clock.h"

struct buf *attachments_add(struct attachments *list, const char *name, const char *columns)
{
	return &vec_add(list, { .name = name, .columns = columns })->rows;
}

void attachments_release(struct attachments *list)
{
	vec_each(attachment, list)
		buf_release(&attachment->rows);
	vec_release(list);
}

#ifdef HAVE_CURL_CURL_H

#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>

#include "libbase/os/dynamic.h"

#define LONGEST_REPLY ((size_t)2 << 30)
#define CONNECT_SECONDS 10L

#define EACH_FUNCTION(DO)  \
	DO(easy_init)      \
	DO(easy_setopt)    \
	DO(easy_perform)   \
	DO(easy_getinfo)   \
	DO(easy_strerror)  \
	DO(slist_append)   \
	DO(slist_free_all) \
	DO(mime_init) DO(mime_addpart) DO(mime_name) DO(mime_filename) DO(mime_data) DO(mime_free)
#define DECLARE(name) __typeof__(curl_##name) *name;

static struct {
	EACH_FUNCTION(DECLARE)
	CURL *handle; /* reused, because creating a handle reads every root certificate */
} curl;

static struct error *load(void)
{
	if (curl.handle)
		return NULL;
	if (dynamic_load(&curl, "libcurl.so.4", "curl_", EACH_FUNCTION) ||
	    dynamic_load(&curl, "libcurl-gnutls.so.4", "curl_", EACH_FUNCTION))
		curl.handle = curl.easy_init();
	return curl.handle ? NULL
			   : error_remedy(error_failed("this needs libcurl.so.4"),
					  "on Debian, install libcurl4");
}

struct receiver {
	struct http_reply *reply;
	size_t limit;
};

static size_t receive(char *bytes, size_t size, size_t count, void *context)
{
	const struct receiver *receiver = context;
	struct buf *body = &receiver->reply->body;

	if (size * count > receiver->limit - body->len)
		return 0;
	buf_put(body, bytes, size * count);
	return size * count;
}

static void take_header(const char *line, const char *name, struct shown *out)
{
	if (strncasecmp(line, name, strlen(name)) != 0)
		return;
	line += strlen(name) + strspn(line + strlen(name), " \t");
	*out = show_format("%.*s", (int)strcspn(line, "\r\n"), line);
}

static size_t receive_header(char *bytes, size_t size, size_t count, void *context)
{
	struct http_reply *reply = context;
	scoped(free_pointer) char *line = estrndup(bytes, size * count);

	take_header(line, "Content-Type:", &reply->content_type);
	take_header(line, "Retry-After:", &reply->retry_after);
	return size * count;
}

static struct curl_slist *list_headers(const struct http_request *request)
{
	struct curl_slist *headers = curl.slist_append(NULL, "Expect:");
	scoped(free_pointer) char *type =
		eformat("Content-Type: %s", request->content_type ?: "application/octet-stream");

	if (request->is_gzipped)
		headers = curl.slist_append(headers, "Content-Encoding: gzip");
	if (request->body)
		headers = curl.slist_append(headers, type);
	for (size_t i = 0; request->headers && i < request->headers->len; i++)
		headers = curl.slist_append(headers, request->headers->at[i]);
	return headers;
}

static curl_mime *attach(const struct attachments *attachments)
{
	curl_mime *form = curl.mime_init(curl.handle);

	vec_each(attachment, attachments) {
		curl_mimepart *part = curl.mime_addpart(form);

		curl.mime_name(part, attachment->name);
		curl.mime_filename(part, attachment->name);
		curl.mime_data(part, (const char *)attachment->rows.data, attachment->rows.len);
	}
	return form;
}

static struct error *explain(const struct http_request *request, CURLcode code, const char *detail)
{
	const char *text = *detail ? detail : curl.easy_strerror(code);

	switch (code) {
	case CURLE_COULDNT_RESOLVE_HOST:
	case CURLE_COULDNT_CONNECT:
		return error_remedy(error_new(ERROR_BUSY, "%s", text),
				    "check that it runs, and that this is its HTTP port");
	case CURLE_PEER_FAILED_VERIFICATION:
	case CURLE_SSL_CACERT_BADFILE:
		return error_remedy(
			error_failed("%s", text), "%s",
			request->tls.trust_remedy
				?: "use the name that is in its certificate; SSL_CERT_FILE may name your own authority's");
	case CURLE_SSL_CONNECT_ERROR:
	case CURLE_SSL_CERTPROBLEM:
		return error_remedy(
			error_failed("%s", text), "%s",
			request->tls.remedy
				?: "clickhouses:// needs ClickHouse's https_port, and relays:// a relay with --certificate");
	case CURLE_WRITE_ERROR:
		if (request->longest_reply)
			return error_failed("the answer is larger than %s",
					    show_bytes(request->longest_reply).text);
		return error_remedy(error_failed("the answer is larger than %s",
						 show_bytes(LONGEST_REPLY).text),
				    "select less, or group by fewer keys");
	default:
		return error_failed("%s", text);
	}
}

#define OPTION(name, value) curl.easy_setopt(curl.handle, CURLOPT_##name, value)

struct error *http_post(const struct http_request *request, struct http_reply *out)
{
	static char detail[CURL_ERROR_SIZE];
	const struct buf *body = request->body;
	const struct fleet_login *login = request->login;
	const char *authority = request->tls.authority ?: getenv("SSL_CERT_FILE");
	struct receiver receiver = { out, request->longest_reply ?: LONGEST_REPLY };
	curl_off_t connected = 0;

	TRY(load());
	struct curl_slist *headers = list_headers(request);
	curl_mime *form = request->attachments ? attach(request->attachments) : NULL;

	out->content_type = out->retry_after = (struct shown){ 0 };
	OPTION(URL, request->url);
	OPTION(NOPROXY, request->is_local ? "*" : NULL);
	OPTION(HTTPHEADER, headers);
	OPTION(USERAGENT, PACKAGE_TARNAME "/" PACKAGE_VERSION);
	OPTION(USERNAME, login->user ?: login->password ? "default" : NULL);
	OPTION(PASSWORD, login->password);
	OPTION(POSTFIELDSIZE_LARGE, (curl_off_t)(form ? -1 : body ? (curl_off_t)body->len : 0));
	OPTION(POSTFIELDS, form ? NULL : body ? (const char *)body->data : "");
	if (form)
		OPTION(MIMEPOST, form);
	if (authority && *authority)
		OPTION(CAINFO, authority);
	OPTION(SSLCERT, request->tls.certificate);
	OPTION(SSLKEY, request->tls.key);
	OPTION(FORBID_REUSE, 1L); /* on a reused connection, libcurl repeats a request by itself */
	OPTION(NOSIGNAL, 1L);
	OPTION(CONNECTTIMEOUT, CONNECT_SECONDS);
	OPTION(LOW_SPEED_LIMIT, 1L);
	OPTION(LOW_SPEED_TIME, request->timeout);
	OPTION(TIMEOUT_MS, (long)(request->deadline / MILLISECOND));
	OPTION(HEADERFUNCTION, receive_header);
	OPTION(HEADERDATA, out);
	OPTION(WRITEFUNCTION, receive);
	OPTION(WRITEDATA, &receiver);
	OPTION(ERRORBUFFER, detail);
	CURLcode code = curl.easy_perform(curl.handle);

	curl.easy_getinfo(curl.handle, CURLINFO_RESPONSE_CODE, &out->status);
	curl.easy_getinfo(curl.handle, CURLINFO_CONNECT_TIME_T, &connected);
	OPTION(MIMEPOST, NULL);
	curl.mime_free(form);
	curl.slist_free_all(headers);
	if (code == CURLE_OPERATION_TIMEDOUT && !connected)
		code = CURLE_COULDNT_CONNECT;
	return code ? explain(request, code, detail) : NULL;
}

#else

struct error *http_post(const struct http_request *request, struct http_reply *out)
{
	(void)request;
	(void)out;
	return error_remedy(error_failed("this build cannot reach a server"),
			    "build Everprof with libcurl4-openssl-dev installed");
}

#endif
