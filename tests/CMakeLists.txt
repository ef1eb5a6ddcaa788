pkg_check_modules(check REQUIRED IMPORTED_TARGET check)

# One program for each DIRECTORY/NAME_test.c, named DIRECTORY_NAME_test.
# Allocations go through support/allocations.c.
file(GLOB unit_tests CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*_test.c)
add_library(unit_support OBJECT support/suite.c support/allocations.c support/trees.c)
target_include_directories(unit_support PUBLIC .)
target_link_libraries(unit_support PUBLIC stackpipe_cli PkgConfig::check)
foreach(source ${unit_tests})
  string(REGEX REPLACE "(.*)/(.*)\\.c" "\\1_\\2" name ${source})
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE unit_support)
  target_link_options(${name} PRIVATE -Wl,--wrap=malloc,--wrap=calloc,--wrap=realloc)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

# What the tests of whole processes, in *.test.js, start.
add_executable(test-producer support/test_producer.c support/invalid_producer.c)
target_include_directories(test-producer PRIVATE .)
target_link_libraries(test-producer PRIVATE stackpipe_producer)

add_executable(without-io-uring support/without_io_uring.c)

# What the tests of native sampling profile, and what confines them. None is instrumented.
add_executable(scenarios producer/perf/programs/scenarios.c)
target_compile_options(scenarios PRIVATE -O2 -g -fomit-frame-pointer -fno-sanitize=all)
target_link_options(scenarios PRIVATE -fno-sanitize=all)
add_executable(restrict producer/perf/programs/restrict.c)
add_library(confine MODULE producer/perf/programs/confine.c)
target_compile_options(confine PRIVATE -fno-sanitize=all)
target_link_options(confine PRIVATE -fno-sanitize=all)

add_library(faults MODULE support/faults.c)
target_compile_options(faults PRIVATE -fno-sanitize=all)
target_link_options(faults PRIVATE -fno-sanitize=all)

add_library(persistent-faults MODULE support/persistent_faults.c)
target_compile_options(persistent-faults PRIVATE -fno-sanitize=all)
target_link_options(persistent-faults PRIVATE -fno-sanitize=all)

add_library(crashing-encoder MODULE support/crashing_encoder.c)
target_include_directories(crashing-encoder PRIVATE ${PROJECT_SOURCE_DIR}/include)

# Built here only so that the compiler and clang-tidy check them.
file(GLOB examples CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/examples/*.c)
add_library(examples OBJECT ${examples})
target_include_directories(examples PRIVATE ${PROJECT_SOURCE_DIR}/include)

# Without libFuzzer they are only compiled, for the same checks.
file(GLOB fuzzers CONFIGURE_DEPENDS fuzz/*_fuzz.c)
add_library(fuzzing OBJECT fuzz/consume.c)
target_include_directories(fuzzing PUBLIC .)
target_link_libraries(fuzzing PUBLIC stackpipe_receiver stackpipe_normalizer stackpipe_encoders)
add_custom_target(fuzzers)
foreach(source ${fuzzers})
  get_filename_component(name ${source} NAME_WE)
  if(STACKPIPE_SANITIZE MATCHES fuzzer)
    add_executable(${name} ${source})
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
  else()
    add_library(${name} OBJECT ${source})
  endif()
  target_link_libraries(${name} PRIVATE fuzzing)
  add_dependencies(fuzzers ${name})
endforeach()
