# The layers of the source tree, and the public libraries that are cut from them.

# add_layer([USES LAYER...] [LINKS LIBRARY...]) makes stackpipe_NAME of the current directory, NAME.
#
# The source root is on no include path. Each layer publishes a directory that holds only a link to
# its own sources, so including a header of a layer that is not used fails to compile.
function(add_layer)
  cmake_parse_arguments(PARSE_ARGV 0 arg "" "" "USES;LINKS")
  cmake_path(GET CMAKE_CURRENT_SOURCE_DIR FILENAME name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c *.cpp)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  list(TRANSFORM arg_USES PREPEND stackpipe_)
  foreach(layer ${arg_USES})
    if(NOT TARGET ${layer})
      message(FATAL_ERROR "${name} uses ${layer}, which is not an earlier layer")
    endif()
  endforeach()

  set(view ${PROJECT_BINARY_DIR}/layers/${name})
  file(MAKE_DIRECTORY ${view})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${view}/${name} SYMBOLIC)

  add_library(stackpipe_${name} STATIC ${sources})
  target_include_directories(stackpipe_${name} PUBLIC ${view} ${PROJECT_SOURCE_DIR}/include)
  target_link_libraries(stackpipe_${name} PUBLIC ${arg_USES} ${arg_LINKS})
endfunction()

# add_public_library(NAME SYMBOLS LIST... USES LAYER...) makes and installs libNAME.so and libNAME.a.
#
# Each holds only what the symbols in cmake/LIST.symbols reach, and exports only those.
function(add_public_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" "SYMBOLS;USES")
  list(TRANSFORM arg_USES PREPEND stackpipe_)
  foreach(list ${arg_SYMBOLS})
    set(path ${PROJECT_SOURCE_DIR}/cmake/${list}.symbols)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
    file(STRINGS ${path} names)
    list(APPEND symbols ${names})
  endforeach()

  set(script ${PROJECT_BINARY_DIR}/lib${name}.map)
  file(CONFIGURE OUTPUT ${script} CONTENT "STACKPIPE_0.1 { global: ${symbols}; local: *; };\n")
  file(CONFIGURE OUTPUT ${PROJECT_BINARY_DIR}/empty.c CONTENT "")
  add_static_library(${name} "${symbols}" ${arg_USES})
  list(TRANSFORM symbols PREPEND -Wl,--require-defined=)

  add_library(lib${name} SHARED ${PROJECT_BINARY_DIR}/empty.c)
  set_target_properties(lib${name} PROPERTIES OUTPUT_NAME ${name} EXPORT_NAME ${name} VERSION ${PROJECT_VERSION}
    SOVERSION 0 LINK_DEPENDS ${script})
  target_link_libraries(lib${name} PRIVATE ${arg_USES})
  target_link_options(lib${name} PRIVATE ${symbols} -Wl,--version-script=${script})
  target_include_directories(lib${name} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
  add_library(stackpipe::${name} ALIAS lib${name})
  install(TARGETS lib${name} EXPORT stackpipe INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
endfunction()

# One object whose other symbols are local, so that none can clash with a user's.
function(add_static_library name symbols)
  set(archive ${PROJECT_BINARY_DIR}/lib${name}.a)
  set(layers ${ARGN} stackpipe_storage stackpipe_shm stackpipe_profile stackpipe_base)
  list(TRANSFORM layers REPLACE .+ "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE files)
  list(TRANSFORM symbols PREPEND --require-defined= OUTPUT_VARIABLE roots)
  list(TRANSFORM symbols PREPEND --keep-global-symbol= OUTPUT_VARIABLE kept)
  add_custom_command(OUTPUT ${archive} DEPENDS ${layers} VERBATIM
    COMMAND ${CMAKE_LINKER} -r --gc-sections --force-group-allocation ${roots} ${files} -o ${name}.o
    COMMAND ${CMAKE_OBJCOPY} --strip-unneeded ${kept} ${name}.o
    COMMAND ${CMAKE_AR} rcs ${archive} ${name}.o)
  add_custom_target(lib${name}-static ALL DEPENDS ${archive})
  install(FILES ${archive} TYPE LIB)
endfunction()
