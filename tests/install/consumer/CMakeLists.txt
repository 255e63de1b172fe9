# scripts/test-fetch-content builds this, with add.cpp from examples/library.
cmake_minimum_required(VERSION 3.25)
project(consumer LANGUAGES CXX)

include(FetchContent)
FetchContent_Declare(tilesim GIT_REPOSITORY ${TILESIM_URL} GIT_TAG main)
FetchContent_MakeAvailable(tilesim)

add_executable(add add.cpp)
target_link_libraries(add PRIVATE tilesim::tilesim)
