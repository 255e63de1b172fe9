cmake_minimum_required(VERSION 3.25)
project(tilesim_library_examples LANGUAGES CXX)

find_package(tilesim REQUIRED)

foreach(example add mnist)
  add_executable(${example} ${example}.cpp)
  target_link_libraries(${example} PRIVATE tilesim::tilesim)
endforeach()
