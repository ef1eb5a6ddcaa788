/* A perf.data file. The reader is linked in, because native.so would not be instrumented. */
#include "fuzz/consume.h"
#include "producer/perf/perf_data.h"
#include "producer/readers/reader.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct reader reader = { .writer = stackpipe_writer_new(),
				 .info = { sizeof(struct stackpipe_info) } };
	REQUIRE(blob_set_reset(&reader.strings));
	if (perf_data_read(&reader, (text_t){ (const char *)data, size }, &hash_key)) {
		REQUIRE(*reader.result.error.message);
	} else if (!stackpipe_commit(reader.writer, &reader.info)) {
		const void *raw = stackpipe_writer_bytes(reader.writer, &size);
		normalize_and_use(raw, size, encode_chosen_format);
	}
	stackpipe_writer_free(reader.writer);
	reader_free(&reader);
	return 0;
}
