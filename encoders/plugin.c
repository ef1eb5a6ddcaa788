#include "encoders/plugin.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#define NAME_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789-_"

static bool is_valid_name(const char *text, const char *characters)
{
	return text && *text && strlen(text) < ENCODER_NAME_SIZE && !text[strspn(text, characters)];
}

const struct stackpipe_encoder *plugin_load(const char *path, struct error *error)
{
	/* dlopen() searches the library path for a name that has no slash. */
	char file[PATH_MAX];
	snprintf(file, sizeof(file), "%s%s", strchr(path, '/') ? "" : "./", path);
	void *library = dlopen(file, RTLD_NOW | RTLD_LOCAL);
	const struct stackpipe_encoder *encoder =
		library ? dlsym(library, "stackpipe_encoder") : nullptr;

	if (!encoder)
		error_record(error, ENOEXEC, "not an encoder: %s", dlerror());
	else if (encoder->abi != STACKPIPE_ENCODER_ABI)
		error_record(
			error, ENOEXEC,
			"the plug-in was built for encoder ABI %llu, and this stackpipe has ABI %d",
			(unsigned long long)encoder->abi, STACKPIPE_ENCODER_ABI);
	else if (!encoder->encode || !is_valid_name(encoder->name, NAME_CHARACTERS) ||
		 !is_valid_name(encoder->extension, NAME_CHARACTERS ".") ||
		 *encoder->extension != '.')
		error_record(
			error, ENOEXEC,
			"the plug-in's name, extension or encode function breaks the rules of <stackpipe/encoder.h>");
	return error->code ? nullptr : encoder;
}
