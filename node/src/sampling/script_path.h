/* A C++-compatible entry point to base/url.h. */
#pragma once

/* Returns the path that a script's name or file: URL stands for, or null. The caller frees it. */
char *create_script_path(const char *name);
