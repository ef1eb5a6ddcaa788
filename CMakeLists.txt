cmake_minimum_required(VERSION 4.4)
project(stackpipe VERSION 0.1.0 LANGUAGES C CXX)

if(NOT CMAKE_BUILD_TYPE AND stackpipe_IS_TOP_LEVEL)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Build type" FORCE)
endif()
option(STACKPIPE_DEVELOPER "Build the tests and benchmarks, with warnings as errors" OFF)
set(STACKPIPE_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

set(CMAKE_C_STANDARD 23)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 23)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(GNUInstallDirs)
include(cmake/toolchain.cmake)
include(cmake/layers.cmake)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

# A layer can include only its own headers and those of the layers that it USES.
foreach(directory base profile shm storage symbolizer producer receiver normalizer encoders compaction exporter supervisor daemon
    analysis cli)
  add_subdirectory(${directory})
endforeach()

add_public_library(stackpipe-producer SYMBOLS producer USES producer)
add_public_library(stackpipe SYMBOLS producer profile USES producer normalizer encoders)

add_subdirectory(node)

install(TARGETS stackpipe)
install(DIRECTORY include/stackpipe TYPE INCLUDE)
add_subdirectory(packaging)

if(STACKPIPE_DEVELOPER)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
