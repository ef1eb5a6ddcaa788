#include "script_path.h"

#include "base/url.h"

char *create_script_path(const char *name)
{
	struct buffer path = {};
	append_script_location(&path, text_from_string(name));
	if (!buffer_get_string(&path))
		buffer_free(&path);
	return path.data;
}
