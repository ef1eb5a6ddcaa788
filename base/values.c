#include "base/values.h"

#include <errno.h>
#include <stdckdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"

#define DIGITS "0123456789"
#define BLANKS " \t"

struct unit {
	int64_t scale;
	const char *names[7]; /* ends with nullptr */
};

static const struct unit size_units[] = {
	{ 1, { "", "B", "byte", "bytes" } },
	{ INT64_C(1) << 10, { "K", "KB", "Ki", "KiB" } },
	{ INT64_C(1) << 20, { "M", "MB", "Mi", "MiB" } },
	{ INT64_C(1) << 30, { "G", "GB", "Gi", "GiB" } },
	{ INT64_C(1) << 40, { "T", "TB", "Ti", "TiB" } },
	{},
};

static const struct unit duration_units[] = {
	{ 1, { "ns" } },
	{ MICROSECOND, { "us", "µs", "μs" } }, /* the micro sign, and the Greek letter mu */
	{ MILLISECOND, { "ms" } },
	{ SECOND, { "s", "sec", "secs", "second", "seconds" } },
	{ 60 * SECOND, { "m", "min", "mins", "minute", "minutes" } },
	{ 3600 * SECOND, { "h", "hr", "hrs", "hour", "hours" } },
	{ 86400 * SECOND, { "d", "day", "days" } },
	{ 7 * (86400 * SECOND), { "w", "week", "weeks" } },
	{},
};

/* A number and its unit. */
struct quantity {
	int64_t value, scale;
	text_t unit_name;
};

bool parse_count(const char *text, uint64_t *count)
{
	errno = 0;
	*count = strtoull(text, nullptr, 10);
	return *text && !text[strspn(text, DIGITS)] && !errno && *count <= INT64_MAX;
}

/* Returns 0 if no unit has that name. */
static int64_t find_scale(const struct unit *units, text_t name)
{
	for (; units->scale; units++) {
		for (const char *const *known = units->names; *known; known++) {
			if (strlen(*known) == name.size &&
			    strncasecmp(*known, name.data, name.size) == 0)
				return units->scale;
		}
	}
	return 0;
}

/* Returns the text after the first quantity, or nullptr if `text` does not start with one. */
static const char *read_quantity(const char *text, const struct unit *units,
				 struct quantity *quantity)
{
	char *end;
	long double number = strtold(text, &end);
	if (end == text || end != text + strspn(text, DIGITS "."))
		return nullptr;

	end += strspn(end, BLANKS);
	quantity->unit_name = (text_t){ end, strcspn(end, DIGITS BLANKS) };
	quantity->scale = find_scale(units, quantity->unit_name);
	long double scaled = number * (long double)quantity->scale + 0.5L;
	if (!quantity->scale || scaled >= (long double)INT64_MAX)
		return nullptr;
	quantity->value = (int64_t)scaled;
	end += quantity->unit_name.size;
	return end + strspn(end, BLANKS);
}

bool parse_size(const char *text, uint64_t *bytes)
{
	struct quantity size;
	const char *rest = read_quantity(text, size_units, &size);
	if (!rest || *rest)
		return false;
	*bytes = (uint64_t)size.value;
	return true;
}

bool parse_duration(const char *text, int64_t *nanos)
{
	int64_t total = 0, previous_scale = INT64_MAX;
	do {
		struct quantity term;
		text = read_quantity(text, duration_units, &term);
		if (!text || TEXT_IS(term.unit_name, "M") || term.scale >= previous_scale ||
		    ckd_add(&total, total, term.value))
			return false;
		previous_scale = term.scale;
	} while (*text);
	*nanos = total;
	return true;
}

const char *describe_expected_duration(const char *text)
{
	const char *unit_name = text + strspn(text, DIGITS BLANKS ".");
	if (strcmp(unit_name, "M") == 0)
		return "a duration in m for minutes, d for days or w for weeks (M is ambiguous: minutes or months)";
	if (strncasecmp(unit_name, "mo", 2) == 0 || strncasecmp(unit_name, "y", 1) == 0)
		return "a duration in d for days or w for weeks (months and years vary in length)";
	return "a duration with its unit, such as 500us, 10ms, 30s or 7d";
}

bool parse_time(const char *text, int64_t *nanos)
{
	if (parse_count(text, (uint64_t *)nanos))
		return true;

	struct tm time = {};
	const char *rest = strptime(text, "%Y-%m-%d", &time);
	if (!rest || !*rest || !strchr("Tt ", *rest) || !(rest = strptime(rest + 1, "%T", &time)))
		return false;

	int64_t fraction = 0;
	if (*rest == '.') {
		rest++;
		for (int64_t scale = SECOND / 10; *rest && strchr(DIGITS, *rest);
		     rest++, scale /= 10)
			fraction += (*rest - '0') * scale;
	}
	rest = strptime(strcmp(rest, "z") == 0 ? "Z" : rest, "%z", &time);
	long offset = time.tm_gmtoff;
	int day = time.tm_mday;
	int64_t seconds = timegm(&time) - offset;
	/* timegm() turns February 30 into March. */
	return rest && !*rest && time.tm_mday == day && seconds >= 0 &&
	       !ckd_mul(nanos, seconds, SECOND) && !ckd_add(nanos, *nanos, fraction);
}

int parse_choice(const char *text, const char *const *choices)
{
	for (int i = 0; choices[i]; i++) {
		if (strcmp(text, choices[i]) == 0)
			return i;
	}
	return -1;
}

struct short_text format_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "kB", "MB", "GB", "TB" };
	size_t unit = 0;
	double size = (double)bytes;
	for (; size >= 999.5 && unit + 1 < ARRAY_SIZE(units); unit++)
		size /= 1000;

	struct short_text result;
	snprintf(result.text, sizeof(result.text), "%.*f %s", unit && size < 10, size, units[unit]);
	return result;
}

struct short_text format_count(uint64_t count)
{
	char digits[24];
	int digit_count = snprintf(digits, sizeof(digits), "%llu", (unsigned long long)count);
	struct short_text result = { "" };
	for (int i = 0, length = 0; i < digit_count; i++) {
		if (i && (digit_count - i) % 3 == 0)
			result.text[length++] = ',';
		result.text[length++] = digits[i];
	}
	return result;
}
