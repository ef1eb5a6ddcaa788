pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw libelf)

# Only the module in producer/perf references these libraries, so no command loads them at start-up.
add_layer(USES profile LINKS PkgConfig::libdw)
