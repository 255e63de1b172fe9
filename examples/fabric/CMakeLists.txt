cmake_minimum_required(VERSION 3.25)
project(shared_bus LANGUAGES CXX)

find_package(tilesim REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(SystemC REQUIRED IMPORTED_TARGET systemc)

add_executable(shared_bus shared_bus.cpp)
target_link_libraries(shared_bus PRIVATE tilesim::tilesim PkgConfig::SystemC)
# Debian's SystemC links only against its own C++17 interface.
target_compile_definitions(shared_bus PRIVATE SC_CPLUSPLUS=201703L)
