pkg_check_modules(inih REQUIRED IMPORTED_TARGET GLOBAL inih)
pkg_check_modules(microhttpd REQUIRED libmicrohttpd)

# libmicrohttpd is loaded with dlopen(), as linking it would slow the start of every command.
add_layer(USES receiver supervisor LINKS PkgConfig::inih)
target_include_directories(stackpipe_daemon SYSTEM PRIVATE ${microhttpd_INCLUDE_DIRS})
