cmake_minimum_required(VERSION 3.25)
project(refreshing_dram LANGUAGES CXX)

find_package(tilesim REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SystemC REQUIRED IMPORTED_TARGET systemc)

add_executable(refreshing_dram refreshing_dram.cpp)
target_link_libraries(refreshing_dram PRIVATE tilesim::tilesim PkgConfig::SystemC)
# Debian's SystemC links only against its own C++17 interface.
target_compile_definitions(refreshing_dram PRIVATE SC_CPLUSPLUS=201703L)
