#include "daemon/run/merged_output.h"

#include "base/limits.h"
#include "base/log.h"

/* Returns the size of `path` without its extension, which may have two parts, as .pb.gz has. */
static size_t get_stem_size(const char *path, const struct output *output)
{
	text_t text = text_from_string(path), extension = text_from_string(output->extension);
	if (text_ends_with(text, extension))
		return text.size - extension.size;
	size_t size = text.size - (text_ends_with(text, TEXT(".gz")) ? strlen(".gz") : 0);
	const char *dot = memrchr(path, '.', size);
	return dot > basename(path) ? (size_t)(dot - path) : size;
}

static const char *insert_infix(struct merged_output *merge, const char *path, size_t offset)
{
	char *result = ARENA_NEW(&merge->arena, char, strlen(path) + strlen(merge->infix) + 1);
	if (result)
		stpcpy(stpcpy(mempcpy(result, path, offset), merge->infix), path + offset);
	return result;
}

int merged_output_open(struct merged_output *merge, const struct options *options,
		       const struct outputs *outputs, struct exports *exports, struct error *error)
{
	for (uint32_t i = 0; i < vector_get_count(&options->output_files); i++) {
		const char *path = options->output_files.items[i];
		merge->paths[i] =
			insert_infix(merge, path, get_stem_size(path, &outputs->items[i]));
	}
	if (merge->arena.failed || exports_set_spool_paths(exports, merge->paths, merge->index))
		return error_set_no_memory(error);
	int err = output_set_open(&merge->files, merge->paths, outputs->count, false);
	if (err)
		*error = merge->files.error;
	return err;
}

void merged_output_close(struct merged_output *merge)
{
	output_set_close(&merge->files);
	arena_free(&merge->arena);
}

bool merged_output_has_profiles(const struct merged_output *merge)
{
	return merge->summary.tally.profiles;
}

void merged_output_start(struct merged_output *merge, struct pipeline *pipeline)
{
	if (!merged_output_has_profiles(merge))
		return;
	struct job_request request = { .action = JOB_FINISH,
				       .merge = merge->index,
				       .output_spec.outputs = pipeline_list_outputs(pipeline),
				       .output_spec.output_limit = MAX_OUTPUT_BYTES };
	merge->state = MERGE_WRITING;
	pipeline_send(pipeline, &request, -1);
}

static void fail_merge(struct merged_output *merge, const struct error *error)
{
	log_line("%s", error->message);
	merge->state = MERGE_FAILED;
}

void merged_output_submit(struct merged_output *merge, struct pipeline *pipeline,
			  const struct job_report *report)
{
	if (report->error.code)
		fail_merge(merge, &report->error);
	else if (output_set_submit(&merge->files, pipeline))
		fail_merge(merge, &merge->files.error);
}

void merged_output_add_report(struct merged_output *merge, const struct pipeline *pipeline,
			      uint32_t output, const struct output_report *report)
{
	if (!output_set_add_report(&merge->files, output, report))
		return;
	if (output_set_commit(&merge->files)) {
		fail_merge(merge, &merge->files.error);
		return;
	}
	summary_add_output_set(&merge->summary, &merge->files, pipeline->outputs);
	merge->state = MERGE_WRITTEN;
}
