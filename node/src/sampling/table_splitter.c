#include "table_splitter.h"

#include "shm/raw.h"

/* The properties of `OutputTables` in lib/native.d.ts. */
static const char *const table_names[RAW_TABLE_COUNT] = {
	[RAW_LABELS] = "labels",      [RAW_LABEL_SETS] = "labelSetSizes", [RAW_NODES] = "nodes",
	[RAW_CONTEXTS] = "contexts",  [RAW_ALLOCATIONS] = "allocations",  [RAW_INFO] = "info",
	[RAW_LINE_HITS] = "lineHits",
};

static void visit_strings(const struct buffer *table, const struct table_visitor *visitor,
			  void *user)
{
	uint32_t size;
	for (size_t offset = 0; offset < table->size; offset += sizeof(size) + size) {
		memcpy(&size, table->data + offset, sizeof(size));
		visitor->on_string(user, table->data + offset + sizeof(size), size);
	}
}

int split_raw_tables(const char *bytes, size_t size, const struct table_visitor *visitor,
		     void *user)
{
	struct buffer tables[RAW_TABLE_COUNT] = {};
	int err = part_read(bytes, size, tables, RAW_TABLE_COUNT);
	if (!err)
		visit_strings(&tables[RAW_STRINGS], visitor, user);
	for (int table = 0; table < RAW_TABLE_COUNT; table++) {
		if (!err && table_names[table])
			visitor->on_table(user, table_names[table], tables[table].data,
					  tables[table].size);
		buffer_free(&tables[table]);
	}
	return err;
}
