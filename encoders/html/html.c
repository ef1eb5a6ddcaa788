/* A flame graph in one file: page.html, the data as JSON (see page/profile.js), and the script. */
#include "encoders/html/html.h"

#include <errno.h>

#include "base/json_writer.h"
#include "encoders/formats.h"
#include "profile/call_tree.h"
#include "profile/units.h"

static const unsigned char flame_page[] = {
#embed "page.html" suffix(, 0)
};
static const unsigned char flame_script[] = {
#embed PAGE_SCRIPT_PATH suffix(, 0)
};

static void write_function(struct json_writer *writer, text_t name, text_t file, uint32_t line)
{
	json_begin_array(writer, nullptr);
	json_write_text(writer, nullptr, name);
	json_write_text(writer, nullptr, file);
	json_write_integer(writer, nullptr, line);
	json_end_array(writer);
}

static void write_functions(struct json_writer *writer, const struct call_tree *tree)
{
	json_begin_array(writer, "functions");
	write_function(writer, TEXT("all"), TEXT(""), 0);
	for (uint32_t id = 1; id < call_tree_get_function_count(tree); id++) {
		json_break_line(writer);
		write_function(writer, call_tree_get_name(tree, id), call_tree_get_file(tree, id),
			       call_tree_get_line(tree, id));
	}
	json_end_array(writer);
}

static void write_nodes(struct json_writer *writer, const struct call_tree *tree)
{
	json_break_line(writer);
	json_begin_array(writer, "nodes");
	for (uint32_t node = 0; node < call_tree_get_node_count(tree); node++) {
		/* Most parents directly precede their child, so a delta has fewer digits. */
		json_write_integer(writer, nullptr, node - call_tree_get_node(tree, node).parent);
		json_write_integer(writer, nullptr, call_tree_get_node(tree, node).item);
	}
	json_end_array(writer);
}

static void write_labels(struct json_writer *writer, const struct stackpipe_profile *profile)
{
	json_break_line(writer);
	json_begin_array(writer, "labels");
	for (uint32_t id = 0; id < profile->label_count; id++) {
		char digits[NUMBER_TEXT_SIZE];
		json_begin_array(writer, nullptr);
		json_write_text(writer, nullptr,
				profile_get_text(profile, profile->labels[id].key));
		json_write_text(writer, nullptr,
				label_format_value(profile, &profile->labels[id], digits));
		json_end_array(writer);
	}
	json_end_array(writer);

	json_begin_array(writer, "labelLists");
	for (uint32_t id = 0; id < profile->label_list_count; id++) {
		json_write_integer(writer, nullptr, profile->label_lists[id].parent);
		json_write_integer(writer, nullptr, profile->label_lists[id].item);
	}
	json_end_array(writer);
}

static void write_sample_nodes(struct json_writer *writer, const struct call_tree *tree,
			       const struct stackpipe_profile *profile)
{
	int64_t previous = 0;
	json_break_line(writer);
	json_begin_array(writer, "sampleNodes");
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		int64_t node = tree->node_of_stack[profile->samples[i].stack];
		json_write_integer(writer, nullptr, node - previous);
		previous = node;
	}
	json_end_array(writer);
}

static void write_sample_labels(struct json_writer *writer, const struct stackpipe_profile *profile)
{
	if (profile->label_list_count <= 1)
		return;
	json_break_line(writer);
	json_begin_array(writer, "sampleLabelLists");
	for (uint32_t i = 0; i < profile->sample_count; i++)
		json_write_integer(writer, nullptr, profile->samples[i].labels);
	json_end_array(writer);
}

static void write_sample_times(struct json_writer *writer, const struct stackpipe_profile *profile)
{
	int64_t first = INT64_MAX;
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		if (profile->samples[i].timestamp_nanos > 0)
			first = MIN(first, profile->samples[i].timestamp_nanos);
	}
	if (first == INT64_MAX)
		return;
	json_break_line(writer);
	json_begin_array(writer, "sampleTimes");
	for (uint32_t i = 0; i < profile->sample_count; i++) {
		int64_t time = profile->samples[i].timestamp_nanos;
		json_write_integer(writer, nullptr, time > 0 ? (time - first) / MICROSECOND : -1);
	}
	json_end_array(writer);
}

static void write_sample_type(struct json_writer *writer, const struct stackpipe_profile *profile,
			      uint32_t type, double divisor)
{
	struct stackpipe_value_type names = profile->metadata->sample_types[type];
	struct unit_size unit = unit_get_size(profile_get_text(profile, names.unit));
	json_break_line(writer);
	json_begin_object(writer, nullptr);
	json_write_text(writer, "name", profile_get_text(profile, names.type));
	json_write_integer(writer, "dimension", unit.dimension);
	json_write_double(writer, "scale", unit_get_scale(unit) / divisor);
	json_begin_array(writer, "values");
	for (uint32_t i = 0; i < profile->sample_count; i++)
		json_write_integer(writer, nullptr, stackpipe_values(profile, i)[type]);
	json_end_array(writer);
	json_end_object(writer);
}

static void write_data(struct buffer *page, const struct call_tree *tree,
		       const struct stackpipe_profile *profile,
		       const struct html_difference *difference)
{
	struct json_writer writer = { .out = page };
	json_begin_object(&writer, nullptr);
	if (difference)
		json_write_text(&writer, "differenceSummary", difference->summary);
	json_write_integer(&writer, "defaultType", profile->metadata->default_sample_type);
	write_functions(&writer, tree);
	write_nodes(&writer, tree);
	write_labels(&writer, profile);
	write_sample_nodes(&writer, tree, profile);
	write_sample_labels(&writer, profile);
	write_sample_times(&writer, profile);
	json_begin_array(&writer, "types");
	for (uint32_t type = 0; type < profile->metadata->sample_type_count; type++)
		write_sample_type(&writer, profile, type, difference ? difference->divisor : 1);
	json_end_array(&writer);
	json_end_object(&writer);
}

int html_append_page(struct buffer *page, const struct stackpipe_profile *profile,
		     const struct html_difference *difference)
{
	struct call_tree tree;
	buffer_printf(page, "%s<script type=\"application/json\" id=\"data\">",
		      (const char *)flame_page);
	int err = call_tree_build(&tree, profile, IDENTITY_CANONICAL);
	if (!err)
		write_data(page, &tree, profile, difference);
	buffer_printf(page, "</script>\n<script type=\"module\">\n%s</script>\n",
		      (const char *)flame_script);
	call_tree_free(&tree);
	return page->failed ? -ENOMEM : err;
}

int encode_html(const struct stackpipe_profile *profile, struct stackpipe_output *output)
{
	struct buffer page = {};
	int err = html_append_page(&page, profile, nullptr);
	if (!err)
		err = stackpipe_write(output, page.data, page.size);
	buffer_free(&page);
	return err;
}
