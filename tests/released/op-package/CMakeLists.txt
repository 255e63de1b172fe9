cmake_minimum_required(VERSION 3.25)
project(released_op_package LANGUAGES CXX)

find_path(INSTALLED_HEADERS tilesim/op_package.hpp REQUIRED)

function(add_op_package name headers)
  add_library(${name} MODULE package.cpp swiglu.cpp)
  target_compile_features(${name} PRIVATE cxx_std_17)
  target_include_directories(${name} PRIVATE ${headers})
endfunction()

add_op_package(as_released include)
add_op_package(rebuilt ${INSTALLED_HEADERS})
