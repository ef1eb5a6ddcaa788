// Takes a compiler a few seconds. It is the input of the native sampling benchmarks.
#include <regex>

// NOLINTNEXTLINE(misc-use-internal-linkage): an unused static function would not be compiled
bool matches_pattern(const char *text, const char *pattern)
{
	return std::regex_match(text, std::regex(pattern));
}
