/*
 * simdjson and the C++ runtime are loaded on first use, as loading them takes longer than the rest
 * of a short command. So this file calls only virtual functions and those in `library`.
 */
#include "base/json_index.h"

#include <cstdlib>
#include <new>
#include <pthread.h>
#include <simdjson.h>
#include <utility>

extern "C" {
#include "base/heap.h"
#include "base/shared_library.h"
}

using Parser = simdjson::internal::dom_parser_implementation;

static_assert(JSON_PADDING >= simdjson::SIMDJSON_PADDING, "simdjson reads past the text");

namespace
{

struct {
	decltype(&simdjson::get_active_implementation) get_active_implementation;
	decltype(&std::set_new_handler) set_new_handler;
	const simdjson::implementation *implementation; /* for this CPU */
} library;

json_status convert_error(simdjson::error_code error)
{
	switch (error) {
	case simdjson::SUCCESS:
		return JSON_OK;
	case simdjson::MEMALLOC:
	case simdjson::CAPACITY:
		return JSON_NO_MEMORY;
	case simdjson::UTF8_ERROR:
		return JSON_NOT_UTF8;
	case simdjson::UNESCAPED_CHARS:
		return JSON_CONTROL_IN_STRING;
	default:
		return JSON_TRUNCATED;
	}
}

/*
 * simdjson's first use allocates a few short strings in noexcept functions, which terminate the
 * process if that fails. A reserve, released by the new-handler, guarantees them the memory.
 */
int select_implementation(error *error)
{
	constexpr size_t reserve_size = 16384;
	static void *reserve;

	reserve = malloc(reserve_size);
	if (!reserve)
		return error_set_no_memory(error);
	std::new_handler previous_handler = library.set_new_handler([] {
		free(std::exchange(reserve, nullptr));
		library.set_new_handler(nullptr);
	});
	/* The first call of any method replaces the active implementation with the best one. */
	static_cast<void>(library.get_active_implementation()->name());
	library.implementation = library.get_active_implementation();
	library.set_new_handler(previous_handler);
	free(reserve);
	return 0;
}

int load_simdjson(error *error)
{
	const library_symbol symbols[] = {
		{ "_ZN8simdjson25get_active_implementationEv",
		  static_cast<void *>(&library.get_active_implementation) },
		{ "_ZSt15set_new_handlerPFvvE", static_cast<void *>(&library.set_new_handler) },
	};
	const int err = shared_library_load(SIMDJSON_SONAME, symbols, std::size(symbols), error);
	return err ? err : select_implementation(error);
}

Parser *get_parser(json_index *index)
{
	return reinterpret_cast<Parser *>(index);
}

simdjson::error_code reserve_parser(json_index **index, size_t size)
{
	if (*index && get_parser(*index)->capacity() >= size)
		return simdjson::SUCCESS;
	json_index_free(std::exchange(*index, nullptr));

	std::unique_ptr<Parser> parser;
	const simdjson::error_code error =
		library.implementation->create_dom_parser_implementation(size, 0, parser);
	if (error)
		return error;
	/* The texts of profiles have about one token in six bytes. */
	prefer_huge_pages(parser->structural_indexes.get(), size / 6 * sizeof(uint32_t));
	*index = reinterpret_cast<json_index *>(parser.release());
	return simdjson::SUCCESS;
}

} // namespace

int json_index_load_library(error *error)
{
	static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
	pthread_mutex_lock(&mutex);
	const int err = library.implementation ? 0 : load_simdjson(error);
	pthread_mutex_unlock(&mutex);
	return err;
}

json_status json_index_open(json_index **index, const char *text, size_t size,
			    const uint32_t **token_offsets)
{
	simdjson::error_code error = reserve_parser(index, size);
	if (!error)
		error = get_parser(*index)->stage1(reinterpret_cast<const uint8_t *>(text), size,
						   simdjson::stage1_mode::regular);
	*token_offsets = error ? nullptr : get_parser(*index)->structural_indexes.get();
	return convert_error(error);
}

void json_index_free(json_index *index)
{
	delete get_parser(index);
}

char *json_index_unescape(json_index *index, const char *raw, char *out)
{
	return reinterpret_cast<char *>(get_parser(index)->parse_string(
		reinterpret_cast<const uint8_t *>(raw), reinterpret_cast<uint8_t *>(out)));
}
