/* A destination's headers and TLS files. A file is read again whenever it changes. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"
#include "base/text.h"
#include "base/vector.h"

enum credential_kind {
	CREDENTIAL_CA,
	CREDENTIAL_CERTIFICATE,
	CREDENTIAL_KEY,
	CREDENTIAL_HEADERS,
};

struct credential_file {
	enum credential_kind kind;
	const char *path;
	struct stat status;    /* when `content` was read */
	bool is_stable;	       /* any later change will show in `status` */
	struct buffer content; /* PEM, or for CREDENTIAL_HEADERS a header list */
};

/* A header list is a sequence of NUL-terminated "Name: value" strings. Zeroed, this is empty. */
struct credentials {
	struct buffer fixed_headers; /* a header list */
	VECTOR(struct credential_file) files;
};

/* Returns 0, -EINVAL or -ENOMEM. The message quotes neither `name` nor `value`. */
[[nodiscard]] int credentials_add_header(struct credentials *credentials, text_t name, text_t value,
					 struct error *error);

/* Reads the file at `path`, which must outlive `credentials`. The last TLS file of a kind wins. */
[[nodiscard]] int credentials_add_file(struct credentials *credentials, enum credential_kind kind,
				       const char *path, struct error *error);

/*
 * Reads the files that have changed, and returns how many have new content. A file that is missing,
 * empty or invalid, as during a rotation, keeps its previous content and is recorded in `error`.
 */
uint32_t credentials_refresh(struct credentials *credentials, struct error *error);

/* Appends the current header list to `out`. */
void credentials_append_headers(const struct credentials *credentials, struct buffer *out);

/* Returns the current content of a TLS file, or an empty text if none is configured. */
text_t credentials_get_pem(const struct credentials *credentials, enum credential_kind kind);

void credentials_free(struct credentials *credentials);
