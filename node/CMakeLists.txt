# Lays the npm package out in the build tree, where `stackpipe run` finds it.
set(package ${CMAKE_CURRENT_BINARY_DIR})
file(GLOB package_files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
  package.json *.js *.d.ts lib/* src/sampling/*)
# For lib/compile.js, which compiles only the modules that the sampling add-on includes.
file(GLOB library_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
  ${PROJECT_SOURCE_DIR}/include/stackpipe/*.h ${PROJECT_SOURCE_DIR}/base/*.[ch]
  ${PROJECT_SOURCE_DIR}/profile/*.[ch] ${PROJECT_SOURCE_DIR}/shm/*.[ch]
  ${PROJECT_SOURCE_DIR}/producer/client/*.[ch])

function(stage_file source destination)
  add_custom_command(OUTPUT ${package}/${destination} DEPENDS ${source}
    COMMAND ${CMAKE_COMMAND} -E copy ${source} ${package}/${destination}
    COMMENT "Copying node/${destination}")
  set(staged_files ${staged_files} ${package}/${destination} PARENT_SCOPE)
  cmake_path(GET destination PARENT_PATH directory)
  install(FILES ${package}/${destination} DESTINATION lib/stackpipe/node/${directory})
endfunction()

foreach(file ${package_files})
  stage_file(${CMAKE_CURRENT_SOURCE_DIR}/${file} ${file})
endforeach()
foreach(file ${library_files})
  stage_file(${PROJECT_SOURCE_DIR}/${file} csrc/${file})
endforeach()

if(DEFINED ENV{NODES})
  set(STACKPIPE_NODES "$ENV{NODES}" CACHE STRING "More Nodes to build add-ons for, with : between" FORCE)
endif()
find_program(NODE node)
string(REPLACE ":" ";" nodes "${STACKPIPE_NODES}")
if(NODE)
  list(PREPEND nodes ${NODE})
endif()

if(NOT CMAKE_CROSSCOMPILING)
  include(addons.cmake)
endif()
add_custom_target(node-package ALL DEPENDS ${staged_files})
if(addon_targets)
  add_dependencies(node-package ${addon_targets})
else()
  message(STATUS "Found no Node 24 or later with headers, so the add-on is compiled on first use")
endif()
