#include "labels.h"

#include <cmath>
#include <optional>

static std::optional<int64_t> read_exact_integer(Value value)
{
	if (value->IsBigInt()) {
		bool is_exact = false;
		int64_t integer = value.As<v8::BigInt>()->Int64Value(&is_exact);
		return is_exact ? std::optional(integer) : std::nullopt;
	}
	double number = value->IsNumber() ? value.As<v8::Number>()->Value() : NAN;
	if (number == std::trunc(number) && number >= -0x1p63 && number < 0x1p63)
		return static_cast<int64_t>(number);
	return std::nullopt;
}

/* Copies at most `max_bytes` of UTF-8, and never part of a character. */
static std::string read_prefix(Value value, size_t max_bytes, bool &is_truncated)
{
	constexpr size_t MAX_BYTES_PER_CODE_UNIT = 3;
	v8::Local<v8::String> string = value.As<v8::String>();
	auto length = static_cast<size_t>(string->Length());
	size_t copied_length = 0;
	std::string text;
	text.resize_and_overwrite(std::min(length * MAX_BYTES_PER_CODE_UNIT, max_bytes),
				  [&](char *data, size_t size) {
					  return string->WriteUtf8V2(
						  v8::Isolate::GetCurrent(), data, size,
						  v8::String::WriteFlags::kReplaceInvalidUtf8,
						  &copied_length);
				  });
	is_truncated |= copied_length < length;
	return text;
}

static Labels read_properties(Value object, size_t max_bytes, size_t max_count,
			      size_t &truncated_count)
{
	Labels labels;
	v8::Local<v8::Array> keys;
	auto filter = static_cast<v8::PropertyFilter>( // NOLINT(*EnumCastOutOfRange): a bit mask
		v8::ONLY_ENUMERABLE | v8::SKIP_SYMBOLS);
	if (!object->IsObject() ||
	    !object.As<v8::Object>()
		     ->GetOwnPropertyNames(get_current_context(), filter,
					   v8::KeyConversionMode::kConvertToString)
		     .ToLocal(&keys))
		return labels;

	for (uint32_t i = 0; i < keys->Length(); i++) {
		Value key = get_element(keys, i), value = get_property(object, key);
		std::optional<int64_t> number = read_exact_integer(value);
		if (!key->IsString() || !(number || value->IsString()))
			continue;
		bool is_truncated = labels.size() == max_count;
		if (!is_truncated)
			labels.push_back(
				{ read_prefix(key, max_bytes, is_truncated),
				  number ? "" : read_prefix(value, max_bytes, is_truncated),
				  number.value_or(0),
				  number ? STACKPIPE_LABEL_NUMBER : STACKPIPE_LABEL_TEXT });
		truncated_count += is_truncated;
	}
	return labels;
}

Labels read_labels(Value object)
{
	size_t truncated_count = 0;
	return read_properties(object, SIZE_MAX, SIZE_MAX, truncated_count);
}

Labels read_limited_labels(Value object, size_t &truncated_count)
{
	return read_properties(object, MAX_LABEL_BYTES, MAX_SAMPLED_LABELS, truncated_count);
}

uint32_t write_labels(stackpipe_writer *writer, const Labels &labels)
{
	std::vector<stackpipe_label> rows;
	rows.reserve(labels.size());
	for (const Label &label : labels)
		rows.push_back({
			.key = stackpipe_add_string(writer, label.key.data(), label.key.size()),
			.kind = label.kind,
			.text = stackpipe_add_string(writer, label.text.data(), label.text.size()),
			.number = label.number,
		});
	return stackpipe_add_labels(writer, rows.data(), rows.size());
}
