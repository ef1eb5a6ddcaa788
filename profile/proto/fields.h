/* Constants for code that reads or writes pprof and OTLP directly, without protobuf-c. */
#pragma once

#include "field_numbers.h" /* generated from the .proto files */

enum wire_type {
	WIRE_VARINT = 0,
	WIRE_FIXED64 = 1,
	WIRE_BYTES = 2,
	WIRE_FIXED32 = 5,
};

/* Prefixes of the pprof comments that carry fields which only OTLP has. */
#define COMMENT_PROFILE_ID "stackpipe.profile.id="
#define COMMENT_RESOURCE "resource:"

/* Keys of the OTLP attributes that carry fields which only pprof has (semantic conventions). */
#define OTLP_KEY_FRAME_TYPE "profile.frame.type"
#define OTLP_KEY_BUILD_ID "process.executable.build_id."
#define OTLP_KEY_IS_FOLDED "pprof.location.is_folded"
#define OTLP_KEY_COMMENT "pprof.profile.comment"
#define OTLP_KEY_DROP_FRAMES "pprof.profile.drop_frames"
#define OTLP_KEY_KEEP_FRAMES "pprof.profile.keep_frames"
#define OTLP_KEY_DOC_URL "pprof.profile.doc_url"
#define OTLP_OWN_SCOPE "stackpipe"
#define OTLP_KEY_DEFAULT_TYPE "pprof.scope.default_sample_type"
#define OTLP_KEY_TYPE_ORDER "pprof.scope.sample_type_order"

/* Indexed by the bit number of the mapping flag. */
static const char *const mapping_flag_keys[] = {
	"pprof.mapping.has_functions",
	"pprof.mapping.has_filenames",
	"pprof.mapping.has_line_numbers",
	"pprof.mapping.has_inline_frames",
};
