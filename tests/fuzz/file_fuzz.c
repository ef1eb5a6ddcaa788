/* One file reader, which $READER names. Without that: gzip, encodings and format detection. */
#include <stackpipe/normalizer.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "fuzz/consume.h"
#include "producer/readers/input_format.h"
#include "producer/readers/reader.h"

static void save_as_seed(const void *raw, size_t size)
{
	const char *path = getenv("RAW_SEED");
	FILE *file = path && size ? fopen(path, "wb") : nullptr;
	if (file)
		REQUIRE(fwrite(raw, size, 1, file) == 1 && !fclose(file));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	char path[32];
	int fd = memfd_create("input", 0);
	REQUIRE(write(fd, data, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);

	struct reader reader = {};
	struct stackpipe_writer *writer = stackpipe_writer_new();
	if (read_profile(&reader, path, writer, 1800000000 * SECOND)) {
		REQUIRE(*reader.result.error.message);
	} else if (!stackpipe_commit(writer, &reader.info)) {
		const void *raw = stackpipe_writer_bytes(writer, &size);
		save_as_seed(raw, size);
		normalize_and_use(raw, size, encode_chosen_format);
		/* Only OTLP can hold several profiles, which the merge distinguishes. */
		if (reader.format == &otlp_format)
			normalize_and_use(raw, size, merge_twice);
	}
	const char *selected_name = getenv("READER");
	bool is_selected = !selected_name ||
			   (reader.format && strcmp(reader.format->name, selected_name) == 0);
	stackpipe_writer_free(writer);
	reader_free(&reader);
	close(fd);
	return is_selected ? 0 : -1; /* -1 keeps the input out of the corpus */
}
