/*
 * An exporter process sends the files of one destination's spool, and removes each only after its
 * final result. The supervisor sends it a uint64_t, the number of its notifications so far, after
 * adding a file. The exporter sends an export_report for each event.
 */
#pragma once

#include <limits.h>

#include "encoders/formats.h"
#include "exporter/crash_record.h"
#include "exporter/destination.h"
#include "storage/layout.h"

/* While its spool is not empty, an exporter wakes at least this often. */
static constexpr int64_t EXPORTER_MAX_SLEEP = SECOND;

struct exporter_setup {
	struct destination destination;
	struct encoding encoding;
	const char *spool_path;
	int spool; /* the directory at `spool_path`, for the supervisor */
	/* The spool ends with the command, so there is no point in waiting for an operator. */
	bool is_spool_temporary;
	struct crash_record *crash_record;
};

enum export_event : uint32_t {
	EXPORT_STATUS,	       /* only `status` is meaningful */
	EXPORT_WARNING,	       /* only `status` and `message` are */
	EXPORT_DEFERRED,       /* `file` failed, and stays in the spool */
	EXPORT_SENT,	       /* `file` left the spool, as with all below */
	EXPORT_REFUSED,	       /* for its content, wholly or in part */
	EXPORT_OUTSIDE_WINDOW, /* refused as too old or too new */
};

enum exporter_state : uint32_t {
	EXPORTER_SENDING,
	EXPORTER_BACKING_OFF,
	EXPORTER_IDLE,	  /* the spool is empty */
	EXPORTER_STOPPED, /* by an error that a retry cannot fix */
};

struct exporter_status {
	enum exporter_state state;
	uint64_t notification_count; /* the last notification that a scan has covered */
	uint64_t backlog_count;	     /* profiles in the spool */
	int64_t oldest_spooled_at;   /* nanoseconds since the epoch; 0 with no backlog */
};

struct export_report {
	enum export_event event;
	struct exporter_status status;
	uint64_t size; /* of a `file` that left the spool */
	char tenant[LAYOUT_MAX_TENANT_LENGTH + 1], file[NAME_MAX + 1];
	char message[ERROR_MESSAGE_SIZE]; /* the error, or for EXPORT_SENT any warning */
};

/* `setup` is a struct exporter_setup. Returns when `control` closes, or a negative errno. */
int exporter_main(int control, void *setup);
