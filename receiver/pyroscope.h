/* Pyroscope's two APIs for sending profiles. */
#pragma once

#include "receiver/request.h"

/* POST /ingest: one profile as the body or in a multipart body, described by the query. */
request_split_fn pyroscope_split_ingest;

/* POST /push.v1.PusherService/Push: a PushRequest, in the Connect protocol. */
request_split_fn pyroscope_split_push;
