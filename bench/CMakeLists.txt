add_executable(bench-producer producer/main.c producer/recording.c producer/cost.c producer/load.c)
target_include_directories(bench-producer PRIVATE .)
target_link_libraries(bench-producer PRIVATE stackpipe_cli)

add_executable(bench-measure support/measure.c)
target_link_libraries(bench-measure PRIVATE stackpipe_base)
