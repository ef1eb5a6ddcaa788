pkg_check_modules(curl REQUIRED libcurl)

# libcurl is loaded with dlopen(), as linking it would slow the start of every command.
add_layer(USES producer normalizer encoders)
target_include_directories(stackpipe_exporter SYSTEM PUBLIC ${curl_INCLUDE_DIRS})
