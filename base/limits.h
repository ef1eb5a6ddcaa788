/* The limits that docs/limits.md states. */
#pragma once

#include "base/util.h"

static constexpr int MAX_DEPTH = 100000;
static constexpr size_t MAX_NODES = 16 * MIB;
static constexpr size_t MAX_STRING_BYTES = 16 * MIB;
/* A file that is read whole, after decompression. */
static constexpr size_t MAX_INPUT_BYTES = 2 * GIB;
static constexpr size_t MAX_RAW_BYTES = 2 * GIB; /* of one profile's records */
static constexpr size_t MAX_TABLE_BYTES = 4 * GIB - 1;
static constexpr size_t MAX_OUTPUT_BYTES = GIB; /* before compression */

/* A source map file, or a script with an inline map. */
static constexpr size_t MAX_MAP_BYTES = 256 * MIB;
static constexpr size_t MAX_TENANT_MAP_CACHE = 256 * MIB;
static constexpr size_t MAX_MAP_CACHE = GIB; /* of all tenants, and also of one profile */
