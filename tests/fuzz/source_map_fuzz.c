#include "fuzz/consume.h"
#include "normalizer/sourcemap/map.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct buffer json = {};
	struct source_map map = {};
	struct original original;
	REQUIRE(buffer_reserve(&json, size + 1) && buffer_append(&json, data, size));
	bool is_valid = !source_map_parse(&map, &json, TEXT("/app/dist/app.js.map"));
	arrows_find(&map.arrows, (text_t){ (const char *)data, size }); /* it is its own script */
	for (uint32_t i = 0; is_valid && i < 64; i++) {
		REQUIRE(source_map_look_up(&map, 1 + i % 8, i * i / 8, &original));
		REQUIRE(!original.line ||
			MAX(original.source, original.name) < blob_set_get_count(&map.strings));
	}
	source_map_free(&map);
	buffer_free(&json);
	return 0;
}
