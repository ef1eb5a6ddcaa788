/*
 * Makes base/json_index.cpp a Node-API module of its own, so that lib/addons.js can load it with
 * RTLD_DEEPBIND before the normalizing add-on, which imports its functions.
 */
#include <node_api.h>

NAPI_MODULE_INIT()
{
	(void)env;
	return exports;
}
