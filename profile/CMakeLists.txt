pkg_check_modules(protobuf_c REQUIRED IMPORTED_TARGET GLOBAL libprotobuf-c)
find_program(PROTOC_C protoc-c REQUIRED)
find_library(IBERTY iberty REQUIRED)

add_layer(USES base LINKS PkgConfig::protobuf_c ${IBERTY})

set(generated ${PROJECT_BINARY_DIR}/proto)
file(MAKE_DIRECTORY ${generated})
target_include_directories(stackpipe_profile SYSTEM PUBLIC ${generated})
foreach(schema pprof otlp)
  add_custom_command(
    OUTPUT ${generated}/${schema}.pb-c.c ${generated}/${schema}.pb-c.h
    COMMAND ${PROTOC_C} --c_out=${generated} ${schema}.proto
    WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}/proto
    DEPENDS proto/${schema}.proto)
  target_sources(stackpipe_profile PRIVATE ${generated}/${schema}.pb-c.c)

  # `... = 2; // PPROF_SAMPLE` becomes the enumerator `PPROF_SAMPLE = 2`.
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS proto/${schema}.proto)
  file(READ proto/${schema}.proto text)
  string(REPLACE ";" "" text "${text}")
  string(REGEX MATCHALL "[0-9]+ // [A-Z_]+\n" fields "${text}")
  list(TRANSFORM fields REPLACE "([0-9]+) // ([A-Z_]+)" "\t\\2 = \\1,")
  string(APPEND enumerators ${fields})
endforeach()
file(CONFIGURE OUTPUT ${generated}/field_numbers.h CONTENT "#pragma once\n\nenum {\n${enumerators}};\n")
