#pragma once

#include "receiver/request.h"

/*
 * POST /v1development/profiles. A request may batch many services and periods, so each source
 * profile becomes an OTLP message of its own, with the request's dictionary.
 */
request_split_fn otlp_split_export;
