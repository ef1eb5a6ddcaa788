pkg_check_modules(xxhash REQUIRED libxxhash)
pkg_check_modules(isal REQUIRED IMPORTED_TARGET GLOBAL libisal)
pkg_check_modules(simdjson REQUIRED IMPORTED_TARGET GLOBAL simdjson)

add_layer(LINKS PkgConfig::isal m)
target_include_directories(stackpipe_base SYSTEM PUBLIC ${xxhash_INCLUDE_DIRS})

# json_index.cpp loads simdjson at run time, in the version whose header it was compiled with.
file(REAL_PATH ${simdjson_LINK_LIBRARIES} simdjson_path)
string(REGEX MATCH "libsimdjson\\.so\\.([0-9]+)" simdjson_soname ${simdjson_path})
set(simdjson_package libsimdjson${CMAKE_MATCH_1} PARENT_SCOPE)
target_include_directories(stackpipe_base SYSTEM PRIVATE ${simdjson_INCLUDE_DIRS})
set_source_files_properties(json_index.cpp PROPERTIES
  COMPILE_OPTIONS "${simdjson_CFLAGS_OTHER}"
  COMPILE_DEFINITIONS SIMDJSON_SONAME="${simdjson_soname}")
