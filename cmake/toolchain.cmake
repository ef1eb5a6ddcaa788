# Compiler and linker flags for this directory and those below it.

# Clang builds the fuzz targets and the arm64 check.
set(minimum_version_GNU 16)
set(minimum_version_Clang 22)
foreach(language C CXX)
  set(id ${CMAKE_${language}_COMPILER_ID})
  set(version ${CMAKE_${language}_COMPILER_VERSION})
  if(NOT minimum_version_${id} OR version VERSION_LESS minimum_version_${id})
    message(FATAL_ERROR "stackpipe requires GCC 16, but the ${language} compiler is ${id} ${version}. "
      "`./dev build` installs GCC 16 under build/toolchain and builds with it.")
  endif()
endforeach()

add_compile_definitions(_GNU_SOURCE STACKPIPE_VERSION="${PROJECT_VERSION}")
add_compile_options(
  -Wall -Wextra -Wshadow -Wconversion -Wformat=2 -Wno-format-nonliteral
  -Wno-missing-field-initializers
  "$<$<COMPILE_LANGUAGE:C>:-Wmissing-prototypes;-Wstrict-prototypes>"
  "$<$<COMPILE_LANGUAGE:CXX>:-fno-exceptions>"
  "$<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>" # messages are cut to fit on purpose
  -ffunction-sections -fdata-sections -fno-semantic-interposition -fstack-protector-strong
  -fno-strict-aliasing # tables are bytes that are read as rows
  "-ffile-prefix-map=${PROJECT_SOURCE_DIR}/=")
add_link_options(-Wl,--gc-sections,--as-needed,-z,relro,-z,now)

if(STACKPIPE_DEVELOPER)
  add_compile_options(-Werror)
endif()
if(STACKPIPE_SANITIZE)
  add_compile_definitions(STACKPIPE_SANITIZED)
  add_compile_options(-fsanitize=${STACKPIPE_SANITIZE} -fno-sanitize-recover=all
    -fno-omit-frame-pointer
    "$<$<C_COMPILER_ID:Clang>:-fno-sanitize=pointer-overflow>") # it objects to NULL + 0
  add_link_options(-fsanitize=${STACKPIPE_SANITIZE})
  # The sanitizers' libraries must be this compiler's, which need not be the system's.
  execute_process(COMMAND ${CMAKE_C_COMPILER} -print-file-name=libasan.so
    OUTPUT_VARIABLE runtime OUTPUT_STRIP_TRAILING_WHITESPACE)
  file(REAL_PATH ${runtime} runtime)
  cmake_path(GET runtime PARENT_PATH CMAKE_BUILD_RPATH)
endif()
