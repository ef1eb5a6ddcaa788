/* perf.data. It needs the unwinder and the symbolizer, so native.so does the reading. */
#include <sys/mman.h>
#include <unistd.h>

#include "producer/perf/module.h"
#include "producer/readers/input_format.h"

/* Most of a recording is the unused part of stack copies, which a mapping never loads. */
static void *map_input(const struct input *input)
{
	bool is_plain_file = input->file_size && !input->decompressor.format &&
			     lseek(input->fd, 0, SEEK_CUR) == (off_t)input->data.size;
	return is_plain_file ? mmap(nullptr, input->file_size, PROT_READ, MAP_PRIVATE, input->fd, 0)
			     : MAP_FAILED;
}

static int read_perf_data(struct reader *reader)
{
	struct input *input = &reader->input;
	struct error *error = &reader->result.error;
	/* Content in memory may come from a client, which must not make the server open files. */
	if (input->fd < 0)
		return error_set(error, ENOTSUP,
				 "perf.data refers to local binaries: convert it to pprof first");
	const struct native_module *module;
	if (native_module_load(&module, error))
		return error->code;

	void *mapping = map_input(input);
	if (mapping == MAP_FAILED)
		return input_read_all(input)
			       ? error->code
			       : module->read_perf_data(reader, buffer_get_text(&input->data),
							&hash_key);
	int err = module->read_perf_data(reader, (text_t){ mapping, input->file_size }, &hash_key);
	munmap(mapping, input->file_size);
	return err;
}

static bool recognize_perf_data(struct reader *, text_t prefix)
{
	return text_starts_with(prefix, TEXT("PERFILE2"));
}

const struct input_format perf_data_format = {
	.name = "perf_data",
	.description = "perf.data",
	.recognize = recognize_perf_data,
	.is_binary = true,
	.read = read_perf_data,
};
