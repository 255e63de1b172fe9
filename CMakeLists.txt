cmake_minimum_required(VERSION 3.25)
project(tilesim VERSION 0.1.0 LANGUAGES CXX
        DESCRIPTION "A cycle-approximate simulator of tiled AI accelerators")

option(TILESIM_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(TILESIM_PYTHON "Build the Python package" ${PROJECT_IS_TOP_LEVEL})
option(TILESIM_WERROR "Treat warnings as errors" OFF)
option(TILESIM_FUZZ "Link the fuzzer, which needs the flags of the fuzz preset" OFF)
set(TILESIM_APART "" CACHE STRING "Directories whose sources compile one by one, which is faster while you edit them")

include(cmake/Dependencies.cmake)
include(cmake/Folder.cmake)

add_library(tilesim SHARED)

# Each folder may include only the folders before it.
foreach(folder base traces memory exchange tiles graph kernels compiler frontends sim)
  add_subdirectory(${folder})
endforeach()

include(cmake/Public.cmake)
include(cmake/Install.cmake)

if(TILESIM_PYTHON)
  add_subdirectory(python)
endif()

if(PROJECT_IS_TOP_LEVEL)
  add_subdirectory(packaging)
endif()

if(TILESIM_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
