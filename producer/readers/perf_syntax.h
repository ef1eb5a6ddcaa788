/*
 * The lines that `perf script` prints. -F makes every field optional, but their order is fixed:
 *
 *	COMM PID/TID [CPU] MISC TOD TIME: PERIOD EVENT: FLAGS TRACE ADDR DATA_SRC WEIGHT INS_LAT
 *	<tab>	IP SYMBOL+OFFSET (DSO)
 *	  SRCLINE
 *	REGS BRSTACK INSNLEN INSN PHYS_ADDR DATA_PAGE_SIZE CODE_PAGE_SIZE IPC
 *	|SRCCODE
 *
 * These are the header, a frame and its source line, the trailer and the source code. A call chain
 * repeats the frame and its source line. Without one, the frame and the trailer continue the line
 * before them. Numeric fields are told apart by the width to which perf pads them.
 */
#pragma once

#include "base/text.h"

struct perf_header {
	text_t command, event; /* empty if absent */
	text_t rest;	       /* the fields after the event */
	int64_t time_nanos, period;
	int64_t pid, tid; /* with `has_pid`; -1 if unknown. One number alone is taken as the tid. */
	bool has_pid, has_time, has_period;
	bool is_sample; /* not a PERF_RECORD_* event or a metric */
};

/* Returns false if `line` has too many words before its time or event to be a header. */
bool parse_perf_header(text_t line, struct perf_header *header);

struct perf_frame {
	uint64_t address;
	text_t symbol;
	text_t binary; /* empty for an inlined frame, and if the field is absent */
};

/* Parses a line of a call chain. */
bool parse_perf_frame(text_t line, struct perf_frame *frame);

/* Finds the frame among the fields of a header's `rest`. */
bool parse_perf_header_frame(text_t rest, struct perf_frame *frame);

/* `file` is empty if perf printed an address or "??" in its place. */
bool parse_perf_source_line(text_t line, text_t *file, uint32_t *line_number);

/* Whether `line` has only the fields of a trailer. */
bool is_perf_trailer(text_t line);

/* Whether `line` is source code or disassembly, from -F srccode or brstackinsn. */
bool is_perf_code_listing(text_t line);

/* The number of columns that the first word of `line` and the blanks before it take. */
size_t get_first_field_width(text_t line);
