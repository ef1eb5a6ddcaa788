add_layer(USES daemon analysis)

add_executable(stackpipe main.c)
set_target_properties(stackpipe PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(stackpipe PRIVATE stackpipe_cli)
# Each shared library adds to the start-up time, and to that of each fork.
target_link_options(stackpipe PRIVATE -static-libgcc)

add_executable(stackpipe-manual manual/main.c)
target_link_libraries(stackpipe-manual PRIVATE stackpipe_cli)
