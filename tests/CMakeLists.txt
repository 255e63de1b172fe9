find_package(Catch2 2 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(tilesim_tests ${sources})
target_link_libraries(tilesim_tests PRIVATE tilesim tilesim_settings Catch2::Catch2 nlohmann_json::nlohmann_json)
target_compile_definitions(tilesim_tests PRIVATE TILESIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests spend their time in the library, so optimising them only slows the build.
target_compile_options(tilesim_tests PRIVATE -O0)

include(Catch)
catch_discover_tests(tilesim_tests)

# The example packages are built as a user would build them: from the installed headers alone.
set(TILESIM_PACKAGE_HEADERS ${PROJECT_SOURCE_DIR}/kernels/package/include)
add_subdirectory(${PROJECT_SOURCE_DIR}/examples/op-package packages)
add_dependencies(tilesim_tests tilesim_cli example_ops warp_no_properties warp_tcm_only)
