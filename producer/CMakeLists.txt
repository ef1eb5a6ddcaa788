add_layer(USES shm symbolizer LINKS Threads::Threads)

# See perf/module.h.
file(CONFIGURE OUTPUT native.c CONTENT "")
file(CONFIGURE OUTPUT native.map CONTENT "{ global: stackpipe_native_module; local: *; };\n")
add_library(native MODULE ${CMAKE_CURRENT_BINARY_DIR}/native.c)
set_target_properties(native PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(native PRIVATE stackpipe_producer)
target_link_options(native PRIVATE -Wl,--require-defined=stackpipe_native_module
  -Wl,--version-script=${CMAKE_CURRENT_BINARY_DIR}/native.map)
install(TARGETS native DESTINATION lib/stackpipe)

configure_file(perf/remove_v8_log.cjs ${PROJECT_BINARY_DIR} COPYONLY)
install(FILES perf/remove_v8_log.cjs DESTINATION lib/stackpipe)
