/*
 * A back end is one kind of destination: its URL scheme, its request and its responses. To add one,
 * write backends/NAME.c, which defines NAME_backend, and append NAME to BACKENDS.
 */
#pragma once

#include "exporter/adaptation.h"
#include "exporter/http_message.h"
#include "exporter/result.h"

/* Append only: a back end's index is part of the name of its spool directories. */
/* clang-format off */
#define BACKENDS(each) \
	each(otlp_http) \
	each(otlp_grpc) \
	each(pyroscope) \
	each(datadog)
/* clang-format on */

/* One profile, or one chunk of it, to be sent. */
struct payload {
	text_t bytes;	    /* encoded, and possibly gzipped */
	const char *tenant; /* empty outside the daemon */

	/* Set only for a back end with `needs_profile`. They describe the whole profile. */
	const struct stackpipe_profile *profile;
	const struct adaptation *adaptation;
	int64_t start_nanos, end_nanos;
};

/* How the path of a destination's URL combines with `default_path`. */
enum path_rule {
	PATH_VERBATIM,	       /* replaces it, exactly as written */
	PATH_REPLACES_DEFAULT, /* replaces it, without trailing slashes */
	PATH_PREFIXES_DEFAULT, /* precedes it */
};

struct backend {
	const char *scheme;	 /* with an "s" appended, it selects TLS */
	const char *unix_scheme; /* optional: for a URL whose path is a Unix socket */
	const char *default_path;
	enum path_rule path_rule;
	bool requires_http2;

	const char *format; /* the output format of its spool */
	uint32_t dialect;
	uint64_t max_size, max_samples; /* defaults, a little under the receiver's own */

	bool needs_profile;	   /* the operations read the decoded profile */
	bool is_multi_tenant;	   /* the receiver may treat each tenant differently */
	bool deduplicates_by_time; /* it keeps one profile for each series and millisecond */

	/* Optional. Edits `adaptation`, which starts as no change. -EINVAL rejects the profile. */
	int (*adapt_profile)(const struct stackpipe_profile *profile, const char *tenant,
			     struct adaptation *adaptation, struct error *error);
	/* Fills the empty `request`, which records a failed allocation. */
	void (*build_request)(const struct payload *payload, struct http_request *request);
	/* Usually refines the result of response_classify(). */
	void (*classify_response)(const struct http_response *response,
				  struct export_result *result);
};

#define DECLARE_BACKEND(name) extern const struct backend name##_backend;
BACKENDS(DECLARE_BACKEND)
