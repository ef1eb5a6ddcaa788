pkg_check_modules(uring REQUIRED IMPORTED_TARGET GLOBAL liburing)

add_layer(USES shm LINKS PkgConfig::uring)
