#include "js_tables.h"

#include "base.h"

extern "C" {
#include "table_splitter.h"
}

using NamedNumbers = std::initializer_list<std::pair<const char *, size_t>>;

static Value create_number_object(NamedNumbers properties)
{
	v8::Local<v8::Object> object = v8::Object::New(v8::Isolate::GetCurrent());
	for (auto [name, number] : properties)
		set_property(object, name, create_number(number));
	return object;
}

// clang-format off
#define FIELD(name) { #name, offsetof(Row, name) }
#define CONSTANT(name) { #name, STACKPIPE_##name }
#define ADD_ROW_LAYOUT(object, type, ...)                                                          \
	do {                                                                                       \
		using Row = stackpipe_##type;                                                      \
		set_property(object, #type,                                                        \
			     create_number_object({ { "rowSize", sizeof(Row) }, __VA_ARGS__ }));   \
	} while (0)
// clang-format on

Value create_layout_object()
{
	v8::Local<v8::Object> layout = v8::Object::New(v8::Isolate::GetCurrent());
	ADD_ROW_LAYOUT(layout, node, FIELD(parent), FIELD(name), FIELD(script), FIELD(script_id),
		       FIELD(line), FIELD(column), FIELD(hits));
	ADD_ROW_LAYOUT(layout, line_hits, FIELD(node), FIELD(line), FIELD(column), FIELD(hits));
	ADD_ROW_LAYOUT(layout, context, FIELD(node), FIELD(labels), FIELD(timestamp_nanos),
		       FIELD(cpu_nanos));
	ADD_ROW_LAYOUT(layout, allocation, FIELD(node), FIELD(inuse_objects), FIELD(inuse_bytes),
		       FIELD(alloc_objects), FIELD(alloc_bytes));
	ADD_ROW_LAYOUT(layout, label, FIELD(key), FIELD(kind), FIELD(text), FIELD(number));
	ADD_ROW_LAYOUT(layout, info, FIELD(kind), FIELD(flags), FIELD(time_nanos),
		       FIELD(start_time_nanos), FIELD(duration_nanos), FIELD(interval),
		       FIELD(non_js_cpu_nanos));
	set_property(layout, "constants",
		     create_number_object({ CONSTANT(TIME),
					    CONSTANT(HEAP),
					    CONSTANT(HEAP_STATS),
					    CONSTANT(HAS_CPU_TIME),
					    CONSTANT(LABEL_NUMBER),
					    { "MAX_NODES", MAX_NODES } }));
	return layout;
}

template <typename Row> static std::vector<Row> read_rows(Value tables, const char *name)
{
	Value bytes = get_property(tables, name);
	if (!bytes->IsArrayBufferView())
		return {};
	v8::Local<v8::ArrayBufferView> view = bytes.As<v8::ArrayBufferView>();
	std::vector<Row> rows(view->ByteLength() / sizeof(Row));
	view->CopyContents(rows.data(), rows.size() * sizeof(Row));
	return rows;
}

RawProfile read_input_tables(Value tables)
{
	RawProfile profile;
	Value strings = get_property(tables, "strings"),
	      label_sets = get_property(tables, "labelSets");
	for (uint32_t i = 0; i < get_length(strings); i++)
		profile.add_string(read_string(get_element(strings, i)));
	for (uint32_t i = 0; i < get_length(label_sets); i++)
		profile.label_sets.push_back(read_labels(get_element(label_sets, i)));
	profile.nodes = read_rows<stackpipe_node>(tables, "nodes");
	profile.line_hits = read_rows<stackpipe_line_hits>(tables, "lineHits");
	profile.contexts = read_rows<stackpipe_context>(tables, "contexts");
	profile.allocations = read_rows<stackpipe_allocation>(tables, "allocations");
	for (const stackpipe_info &info : read_rows<stackpipe_info>(tables, "info"))
		profile.info = info;
	profile.info.size = sizeof(profile.info);
	return profile;
}

Value create_output_tables(std::span<const char> bytes)
{
	v8::Isolate *isolate = v8::Isolate::GetCurrent();
	struct Output {
		v8::Local<v8::Object> tables;
		v8::LocalVector<v8::Value> strings;
	} output = { v8::Object::New(isolate),
		     v8::LocalVector<v8::Value>(isolate, { create_string("") }) };

	static constexpr table_visitor visitor = {
		[](void *user, const char *text, size_t size) {
			static_cast<Output *>(user)->strings.push_back(
				create_string({ text, size }));
		},
		[](void *user, const char *name, const char *rows, size_t size) {
			auto buffer = v8::ArrayBuffer::New(v8::Isolate::GetCurrent(), size);
			std::copy_n(rows, size, static_cast<char *>(buffer->Data()));
			set_property(static_cast<Output *>(user)->tables, name, buffer);
		},
	};
	if (split_raw_tables(bytes.data(), bytes.size(), &visitor, &output))
		return {};
	set_property(output.tables, "strings",
		     v8::Array::New(isolate, output.strings.data(), output.strings.size()));
	return output.tables;
}
