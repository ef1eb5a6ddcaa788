# A user's project. It takes stackpipe from the git URL in SOURCE, or else as installed.
cmake_minimum_required(VERSION 3.20)
project(consumer C)

if(SOURCE)
  include(FetchContent)
  FetchContent_Declare(stackpipe GIT_REPOSITORY ${SOURCE} GIT_TAG main)
  FetchContent_MakeAvailable(stackpipe)
else()
  find_package(stackpipe 0.1 REQUIRED)
endif()

add_executable(producer ${EXAMPLE})
target_link_libraries(producer PRIVATE stackpipe::stackpipe-producer)
