#include "daemon/orphans.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/values.h"

static const char *get_type_name(enum orphan_type type)
{
	return type == ORPHAN_TENANT ? "tenant" : "spool";
}

static void update_orphan(orphan_vector *orphans, const struct orphan *found)
{
	VECTOR_FOR_EACH(orphan, orphans) {
		if (orphan->type == found->type && strcmp(orphan->name, found->name) == 0) {
			orphan->bytes = found->bytes;
			orphan->files = found->files;
			orphan->expired_files += found->expired_files;
			return;
		}
	}
	if (!vector_push(orphans, *found))
		return;
	bool is_tenant = found->type == ORPHAN_TENANT;
	log_line("the %s directory %s belongs to no configured %s, and has %" PRIu64
		 " file%s (%s); %s",
		 get_type_name(found->type), found->name, is_tenant ? "tenant" : "destination",
		 found->files, get_plural_suffix(found->files), format_size(found->bytes).text,
		 is_tenant ? "they are never deleted" : "they expire with max_age");
}

void orphans_replace(orphan_vector *orphans, enum orphan_type type, const orphan_vector *found)
{
	VECTOR_FOR_EACH(orphan, orphans) {
		if (orphan->type == type)
			orphan->bytes = orphan->files = 0;
	}
	VECTOR_FOR_EACH(orphan, found)
		update_orphan(orphans, orphan);
}

void orphans_write_text(const orphan_vector *orphans, struct buffer *text)
{
	VECTOR_FOR_EACH(orphan, orphans)
		buffer_printf(text,
			      "orphaned %s %s: %" PRIu64 " bytes in %" PRIu64 " file%s, %" PRIu64
			      " expired\n",
			      get_type_name(orphan->type), orphan->name, orphan->bytes,
			      orphan->files, get_plural_suffix(orphan->files),
			      orphan->expired_files);
}

void orphans_write_json(const orphan_vector *orphans, struct json_writer *json)
{
	json_begin_array(json, "orphans");
	VECTOR_FOR_EACH(orphan, orphans) {
		json_break_line(json);
		json_begin_object(json, nullptr);
		json_write_string(json, "type", get_type_name(orphan->type));
		json_write_string(json, "name", orphan->name);
		json_write_integer(json, "disk_bytes", (int64_t)orphan->bytes);
		json_write_integer(json, "files", (int64_t)orphan->files);
		json_write_integer(json, "expired_files", (int64_t)orphan->expired_files);
		json_end_object(json);
	}
	json_end_array(json);
}

/* A name has passed the checks of storage/layout.h, so it needs no escaping in a label. */
void orphans_write_metrics(const orphan_vector *orphans, struct buffer *text)
{
	buffer_puts(
		text,
		"# HELP stackpipe_orphan_disk_bytes Disk space of a removed tenant or destination.\n"
		"# TYPE stackpipe_orphan_disk_bytes gauge\n");
	VECTOR_FOR_EACH(orphan, orphans)
		buffer_printf(text,
			      "stackpipe_orphan_disk_bytes{type=\"%s\",name=\"%s\"} %" PRIu64 "\n",
			      get_type_name(orphan->type), orphan->name, orphan->bytes);
}
