pkg_check_modules(microhttpd REQUIRED libmicrohttpd)

# libmicrohttpd is loaded with dlopen(), in the receiver's own process.
add_layer(USES producer)
target_include_directories(stackpipe_receiver SYSTEM PRIVATE ${microhttpd_INCLUDE_DIRS})
