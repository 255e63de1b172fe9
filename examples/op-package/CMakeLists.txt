cmake_minimum_required(VERSION 3.25)
project(example_op_package LANGUAGES CXX)

# A package needs tilesim's headers, and links against nothing.
find_path(TILESIM_PACKAGE_HEADERS tilesim/op_package.hpp REQUIRED)

function(add_op_package name)
  add_library(${name} MODULE package.cpp ${ARGN})
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_include_directories(${name} PRIVATE ${TILESIM_PACKAGE_HEADERS})
endfunction()

add_op_package(example_ops swiglu.cpp warp.cpp)
# The same op, registered against the guidance.
add_op_package(warp_no_properties variants/no_properties.cpp)
add_op_package(warp_tcm_only variants/tcm_only.cpp)
