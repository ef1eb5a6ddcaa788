/* Servers quote the credentials that they refuse, and their messages are logged. */
#pragma once

#include "exporter/destination.h"

/*
 * Overwrites with '*' each part of `message` that is a word of the destination's user, password or
 * query, or of a value in the header list `headers`.
 */
void redact_secrets(char *message, const struct destination *destination, text_t headers);
