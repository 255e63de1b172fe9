# scripts/test-fetch-content builds this, with add.cpp from examples/library.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(tilesim GIT_REPOSITORY ${TILESIM_URL} GIT_TAG main
  SOURCE_DIR ${TILESIM_CLONE} BINARY_DIR ${TILESIM_CLONE}/build PATCH_COMMAND mkdir -p build)
block()
  # From there, ccache sees the same relative paths as in tilesim's own build.
  list(PREPEND CMAKE_CXX_COMPILER_LAUNCHER env --chdir=${TILESIM_CLONE}/build)
  FetchContent_MakeAvailable(tilesim)
endblock()

add_executable(add add.cpp)
target_link_libraries(add PRIVATE tilesim::tilesim)
