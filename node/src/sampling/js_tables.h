/*
 * Raw tables as lib/tables.js exchanges them. It reads and writes rows at the offsets that the
 * compiler reports here, so <stackpipe/writer.h> is the only definition of their layout.
 */
#pragma once

#include <span>

#include "raw_profile.h"

/* Returns the `Layout` of lib/native.d.ts. */
Value create_layout_object();

/* `tables` is an `InputTables` of lib/native.d.ts. */
RawProfile read_input_tables(Value tables);

/* Returns the `OutputTables` of a committed profile, or an empty handle if memory ran out. */
Value create_output_tables(std::span<const char> bytes);
