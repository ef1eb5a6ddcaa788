#include "compaction/store_walk.h"

#include <fts.h>

#include "base/error.h"
#include "compaction/directory.h"
#include "storage/layout.h"

int64_t compaction_get_cutoff_time(int64_t now, int64_t age)
{
	int64_t time = MAX(now - age, 0);
	return age < SEGMENT_PERIOD ? time : time - time % SEGMENT_PERIOD;
}

static void report_error(struct compaction *compaction, const char *path, int code)
{
	struct error error = {};
	error_record_path(&error, code, "", path, strerror(code));
	compaction->result.error_count++;
	compaction->on_error(compaction, error.message);
}

static void visit_directory(struct compaction *compaction, FTS *tree, FTSENT *entry)
{
	bool is_root = entry->fts_level == FTS_ROOTLEVEL,
	     is_kind = layout_is_kind_name(entry->fts_name);
	if (compaction->is_daemon_tenant) {
		if (entry->fts_level != LAYOUT_KIND_LEVEL)
			return;
		fts_set(tree, entry, FTS_SKIP);
	} else if (!is_root && entry->fts_name[0] == '.') {
		fts_set(tree, entry, FTS_SKIP);
	}
	if (is_root || is_kind)
		compact_directory(compaction, entry->fts_path);
}

void compaction_run(struct compaction *compaction)
{
	char *roots[] = { (char *)compaction->directory, nullptr };
	FTS *tree =
		fts_open(roots, FTS_PHYSICAL | FTS_COMFOLLOW | FTS_NOCHDIR | FTS_NOSTAT, nullptr);
	if (!tree) {
		report_error(compaction, compaction->directory, errno);
		return;
	}
	for (FTSENT *entry; (entry = fts_read(tree));) {
		bool has_failed = entry->fts_info == FTS_DNR || entry->fts_info == FTS_ERR ||
				  entry->fts_info == FTS_NS;
		if (entry->fts_info == FTS_D)
			visit_directory(compaction, tree, entry);
		else if (has_failed && entry->fts_errno != ENOENT)
			report_error(compaction, entry->fts_path, entry->fts_errno);
	}
	if (errno) /* fts_read() clears it at the end of the tree */
		report_error(compaction, compaction->directory, errno);
	fts_close(tree);
}
