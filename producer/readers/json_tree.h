/* Shared parsing for the JSON forms of V8's trees. Nodes are collected in the reader's `nodes`. */
#pragma once

#include "base/limits.h"
#include "producer/readers/reader_state.h"

static inline uint32_t get_node_count(const struct reader *reader)
{
	return vector_get_count(&reader->nodes);
}

static inline struct stackpipe_node *get_node(const struct reader *reader, uint32_t id)
{
	return &reader->nodes.items[id];
}

/* Adds a node and enters its object. Returns false after an error. */
static inline bool enter_node(struct reader *reader, uint32_t parent)
{
	struct json *json = &reader->json;
	if (unlikely(get_node_count(reader) == MAX_NODES))
		json_set_error(json, E2BIG, "the tree has more nodes than the limit of %zu",
			       MAX_NODES);
	else if (unlikely(!json_enter_object(json)))
		json_set_error(json, EINVAL, "a node is null");
	else if (unlikely(
			 !vector_push(&reader->nodes, (struct stackpipe_node){ .parent = parent })))
		reader_set_no_memory(reader);
	else
		return true;
	return false;
}

static inline uint32_t intern_checked_string(struct reader *reader, text_t text)
{
	if (unlikely(text.size > MAX_STRING_BYTES))
		json_set_error(&reader->json, E2BIG,
			       "a string of %zu bytes is over the limit of 16 MiB", text.size);
	return reader_intern(reader, text);
}

static inline uint32_t read_string(struct reader *reader)
{
	return intern_checked_string(reader, json_read_string(&reader->json));
}

/* A line or a column, plus `offset`. A result below 1 is unknown, as is null. */
ALWAYS_INLINE uint32_t read_position(struct json *json, int offset)
{
	int64_t position = json_read_integer(json, INT32_MIN, UINT32_MAX - 1) + offset;
	return position < 0 || json_is(json, 'n') ? 0 : (uint32_t)position;
}

static inline uint32_t read_script_id(struct reader *reader)
{
	int64_t id;
	if (likely(json_is_integer(&reader->json, &id)))
		return (uint32_t)id;
	/* The id only distinguishes scripts, so any string is accepted. */
	return -read_string(reader);
}

/*
 * Reads the current value as a root whose descendants nest in "children". `begin_node`, which may
 * be nullptr, can read the first members of each node, and `read_member` is called for each other
 * member. This is inlined so that the call is direct.
 */
ALWAYS_INLINE void read_nested_tree(struct reader *reader,
				    void (*begin_node)(void *context, uint32_t node),
				    void (*read_member)(void *context, uint32_t node),
				    void *context)
{
	struct json *json = &reader->json;
	uint32_t node = 0, depth = 0;
	if (get_node_count(reader))
		json_set_error(json, EINVAL, "the file has a second tree");
	for (bool is_open = enter_node(reader, 0); is_open;) {
		if (begin_node && json->is_first)
			begin_node(context, node);
		if (JSON_NEXT_IF_KEY(json, "children") || json_next(json)) {
			if (!JSON_KEY(json, "children")) {
				read_member(context, node);
				continue;
			}
			if (!json_enter_array(json))
				continue;
		} else if (node) {
			node = get_node(reader, node)->parent;
			depth--;
		} else {
			break;
		}

		/* The cursor is in the "children" array of `node`. */
		if (!json_next(json))
			continue;
		if (++depth > MAX_DEPTH)
			json_set_error(json, E2BIG, "the tree is deeper than the limit of %d",
				       MAX_DEPTH);
		is_open = enter_node(reader, node);
		node = get_node_count(reader) - 1;
	}
}
