/* Conversions between V8 values and C++ values. None aborts while a worker is being terminated. */
#pragma once

#include <string>
#include <string_view>
#include <v8.h>

using Value = v8::Local<v8::Value>;

inline v8::Local<v8::Context> get_current_context()
{
	return v8::Isolate::GetCurrent()->GetCurrentContext();
}

inline Value create_string(std::string_view text)
{
	v8::Isolate *isolate = v8::Isolate::GetCurrent();
	return v8::String::NewFromUtf8(isolate, text.data(), v8::NewStringType::kNormal,
				       static_cast<int>(text.size()))
		.FromMaybe(v8::String::Empty(isolate));
}

inline Value create_number(auto number)
{
	return v8::Number::New(v8::Isolate::GetCurrent(), static_cast<double>(number));
}

/* Returns undefined if `object` is not an object. */
inline Value get_property(Value object, Value key)
{
	Value undefined = v8::Undefined(v8::Isolate::GetCurrent());
	if (!object->IsObject())
		return undefined;
	return object.As<v8::Object>()->Get(get_current_context(), key).FromMaybe(undefined);
}

inline Value get_property(Value object, std::string_view name)
{
	return get_property(object, create_string(name));
}

inline void set_property(v8::Local<v8::Object> object, std::string_view name, Value value)
{
	object->Set(get_current_context(), create_string(name), value).FromMaybe(false);
}

/* Returns 0 if `array` is not an array. */
inline uint32_t get_length(Value array)
{
	return array->IsArray() ? array.As<v8::Array>()->Length() : 0;
}

inline Value get_element(Value array, uint32_t index)
{
	Value undefined = v8::Undefined(v8::Isolate::GetCurrent());
	return array.As<v8::Array>()->Get(get_current_context(), index).FromMaybe(undefined);
}

/* Returns 0 if `value` is not a number. */
inline int64_t read_integer(Value value)
{
	return value->IsNumber() ? static_cast<int64_t>(value.As<v8::Number>()->Value()) : 0;
}

/* Returns "" if `value` is not a string. */
inline std::string read_string(Value value)
{
	if (value.IsEmpty() || !value->IsString())
		return {};
	v8::String::Utf8Value text(v8::Isolate::GetCurrent(), value);
	return { *text, static_cast<size_t>(text.length()) };
}
