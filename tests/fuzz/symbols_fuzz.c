/* The symbol tables that symbolizer/ parses itself: perf maps, kallsyms and Go's function table. */
#include "fuzz/consume.h"
#include "symbolizer/go_table.h"
#include "symbolizer/text_symbols.h"

static constexpr uint32_t LOOKUP_COUNT = 32;

static void resolve_go_table(text_t bytes, struct lookup_batch *batch)
{
	struct go_table table = { bytes, .function_data = bytes };
	VECTOR_FOR_EACH(lookup, &batch->lookups) {
		go_table_resolve(&table, batch, lookup);
		bool is_covered = go_table_get_frame_layout(&table, lookup->address,
							    &(struct go_frame_layout){});
		REQUIRE(is_covered == (lookup->line_count > 0));
	}
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	void (*const resolvers[])(text_t, struct lookup_batch *) = { perf_map_resolve,
								     kallsyms_resolve,
								     resolve_go_table };
	text_t bytes = { (const char *)data, size };
	for (size_t i = 0; i < ARRAY_SIZE(resolvers); i++) {
		struct lookup_batch batch = {};
		for (uint32_t frame = 0; frame < LOOKUP_COUNT; frame++)
			REQUIRE(vector_push(&batch.lookups, { frame * frame, frame * 4, frame }));
		resolvers[i](bytes, &batch);

		text_t results = buffer_get_text(&batch.results);
		for (struct resolved_line line; lookup_take_line(&results, &line);)
			REQUIRE(batch.lookups.items[line.frame].line_count-- > 0);
		REQUIRE(!results.size);
		VECTOR_FOR_EACH(lookup, &batch.lookups)
			REQUIRE(!lookup->line_count);
		lookup_batch_free(&batch);
	}
	/* The results come from a child process that has parsed untrusted files. */
	for (struct resolved_line line; lookup_take_line(&bytes, &line);)
		REQUIRE(line.name.size + line.system_name.size + line.file.size <= size);
	return 0;
}
