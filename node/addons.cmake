# The prebuilt add-ons for each of `nodes`. Appends to `addon_targets` and `staged_files`.

# Gives a target its place in the package. It exports only what EXPORTS lists.
function(configure_addon target name exports)
  set(script ${CMAKE_CURRENT_SOURCE_DIR}/src/${exports}/exports.map)
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${name} SUFFIX .node
    LIBRARY_OUTPUT_DIRECTORY ${package}/${prebuilds} LINK_DEPENDS ${script}
    BUILD_WITH_INSTALL_RPATH ON)
  target_include_directories(${target} SYSTEM PRIVATE ${headers})
  target_link_options(${target} PRIVATE -s -Wl,--version-script=${script})
  install(TARGETS ${target} LIBRARY DESTINATION lib/stackpipe/node/${prebuilds})
  set(addon_targets ${addon_targets} ${target} PARENT_SCOPE)
endfunction()

file(GLOB sampling_sources CONFIGURE_DEPENDS src/sampling/*.cpp src/sampling/*.c)

# It uses V8's API, so each ABI of Node's has its own.
macro(add_sampling_addon)
  add_library(sampling-${abi} MODULE ${sampling_sources})
  configure_addon(sampling-${abi} sampling-${abi} sampling)
  # In one translation unit, V8's headers are parsed once.
  set_target_properties(sampling-${abi} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0
    EXPORT_COMPILE_COMMANDS OFF)
  target_compile_definitions(sampling-${abi} PRIVATE BUILDING_NODE_EXTENSION)
  # A Node that uses shared libraries has libuv's headers one directory up.
  target_compile_options(sampling-${abi} PRIVATE -g0 -idirafter${headers}/..
    "$<$<COMPILE_LANGUAGE:CXX>:-fno-rtti>")
  target_link_libraries(sampling-${abi} PRIVATE stackpipe_producer)
  # The host may have an older libstdc++. A signal handler may outlive the last unload.
  target_link_options(sampling-${abi} PRIVATE -static-libstdc++ -static-libgcc -Wl,-z,nodelete)
endmacro()

# Copies a shared library and its licence into the package, which then needs none installed.
macro(bundle_library name)
  find_library(${name}_path ${name} REQUIRED)
  file(REAL_PATH ${${name}_path} library)
  string(REGEX MATCH "lib[^/]+\\.so\\.([0-9]+)" soname ${library})
  file(GLOB licence /usr/share/doc/lib${name}${CMAKE_MATCH_1}/copyright)
  stage_file(${library} ${prebuilds}/${soname})
  if(licence)
    stage_file(${licence} ${prebuilds}/lib${name}.copyright)
  endif()
endmacro()

# It uses only Node-API, so one serves every Node.
macro(add_normalizing_addon)
  add_library(json-index SHARED src/normalizing/json_index_module.c)
  configure_addon(json-index json-index normalizing)
  # As a dependency, simdjson is found in the package and loaded with the module's flags.
  target_link_libraries(json-index PRIVATE stackpipe_base
    -Wl,--push-state,--no-as-needed,-L${simdjson_LIBDIR},-lsimdjson,--pop-state)
  target_link_options(json-index PRIVATE -Wl,--require-defined=json_index_open)

  add_library(normalizing MODULE src/normalizing/binding.c)
  configure_addon(normalizing normalizing normalizing)
  # It comes first and is kept, or the linker would take json_index_open() from stackpipe_base.
  target_link_libraries(normalizing PRIVATE -Wl,--push-state,--no-as-needed json-index -Wl,--pop-state
    stackpipe_normalizer stackpipe_encoders)

  set_target_properties(json-index normalizing PROPERTIES INSTALL_RPATH $ORIGIN)
  foreach(name isal simdjson protobuf-c)
    bundle_library(${name})
  endforeach()
endmacro()

# Never built: it gives clang-tidy a compile command for each file.
macro(add_lint_target)
  add_library(sampling-lint OBJECT EXCLUDE_FROM_ALL ${sampling_sources})
  target_include_directories(sampling-lint SYSTEM PRIVATE ${headers})
  target_link_libraries(sampling-lint PRIVATE stackpipe_producer)
endmacro()

# Node is not built with sanitizers, and the layers here are, so the package compiles its own.
macro(add_unsanitized_addon)
  set(addon ${package}/${prebuilds}/sampling-${abi}.node)
  add_custom_command(OUTPUT ${addon} DEPENDS ${staged_files}
    COMMAND ${CMAKE_COMMAND} -E rm -f ${addon} COMMAND ${node} ${package}/build.js)
  add_custom_target(sampling-${abi} DEPENDS ${addon})
  list(APPEND addon_targets sampling-${abi})
endmacro()

foreach(node ${nodes})
  execute_process(COMMAND ${node} -p "[parseInt(process.versions.node), process.versions.modules,
      process.arch, path.resolve(process.execPath, '../../include/node')].join(';')"
    OUTPUT_VARIABLE properties OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
  list(POP_FRONT properties version abi architecture headers)
  set(prebuilds prebuilds/${architecture})
  if(version LESS 24 OR NOT EXISTS ${headers}/node.h)
    message(WARNING "No add-on is built for ${node}: it needs Node 24 or later, and ${headers}/node.h")
  elseif(TARGET sampling-${abi})
    continue()
  elseif(STACKPIPE_SANITIZE)
    add_unsanitized_addon()
  else()
    add_sampling_addon()
    if(NOT TARGET normalizing)
      add_normalizing_addon()
      add_lint_target()
    endif()
  endif()
endforeach()
