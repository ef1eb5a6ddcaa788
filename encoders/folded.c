/* Folded stacks of the default sample type, as flamegraph.pl and speedscope read them. */
#include <errno.h>

#include "encoders/formats.h"
#include "profile/call_tree.h"

#define NO_STACK "[unknown]"

/* The format has no escapes, so separators in a name are replaced with similar characters. */
static void sanitize_names(struct blob_set *names)
{
	for (uint32_t id = 1; id < blob_set_get_count(names); id++) {
		text_t name = blob_set_get(names, id);
		char *start = (char *)name.data, *end = start + name.size;
		for (char *c = start; c < end; c++) {
			if (*c == ';' || (uint8_t)*c < ' ' || *c == 0x7f)
				*c = *c == ';' ? ':' : ' ';
			else if ((uint8_t)*c == 0xc2 &&
				 (uint8_t)c[1] < 0xa0) /* a C1 control character */
				c[0] = c[1] = ' ';
		}
		/* Otherwise a line could look like a comment, or have no stack. */
		text_t word = text_cut(&name, ' ');
		if (!word.size || TEXT_IS(word, "#") || TEXT_IS(word, "//"))
			*start = '_';
		/* flamegraph.pl would read the 2 of "worker 2" as a differential count. */
		while (end > start && end[-1] == ' ')
			end--;
		char *number = end;
		while (number > start && strchr("0123456789.", number[-1]))
			number--;
		if (number > start && number < end && number[-1] == ' ')
			number[-1] = '_';
	}
}

static int write_line(const struct call_tree *tree, uint32_t node, size_t size, text_t count,
		      struct stackpipe_output *output)
{
	int err = node ? stackpipe_reserve(output, size)
		       : stackpipe_write(output, NO_STACK " ", strlen(NO_STACK " "));
	if (err)
		return err;
	output->size += size;
	char *cursor = output->data + output->size, separator = ' ';
	for (; node; node = call_tree_get_node(tree, node).parent, separator = ';') {
		text_t name = call_tree_get_name(tree, call_tree_get_node(tree, node).item);
		*--cursor = separator;
		// NOLINTNEXTLINE(*NonNullParamChecker): the tree has strings, since it was built
		cursor = memcpy(cursor - name.size, name.data, name.size);
	}
	return stackpipe_write(output, count.data, count.size);
}

int encode_folded(const struct stackpipe_profile *profile, struct stackpipe_output *output)
{
	uint32_t type = profile->metadata->default_sample_type;
	struct call_tree tree;
	struct buffer count = {};
	int err = call_tree_build(&tree, profile, IDENTITY_RAW_NAME);
	int64_t *values = err ? nullptr : call_tree_sum_values(&tree, profile, type);
	size_t *sizes = ARENA_NEW(&tree.arena, size_t, call_tree_get_node_count(&tree));
	if (!err && (!values || !sizes))
		err = -ENOMEM;
	sanitize_names(&tree.strings);

	for (uint32_t node = 0; !err && node < call_tree_get_node_count(&tree); node++) {
		struct stackpipe_link link = call_tree_get_node(&tree, node);
		sizes[node] =
			node ? sizes[link.parent] + call_tree_get_name(&tree, link.item).size + 1
			     : 0;
		if (!values[node])
			continue;
		count.size = 0;
		append_integer(&count, values[node]); /* speedscope skips a fractional count */
		err = buffer_puts(&count, "\n") && !count.failed
			      ? write_line(&tree, node, sizes[node], buffer_get_text(&count),
					   output)
			      : -ENOMEM;
	}
	buffer_free(&count);
	call_tree_free(&tree);
	return err;
}
