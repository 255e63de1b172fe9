find_package(Catch2 2 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(tilesim_tests ${sources})
target_link_libraries(tilesim_tests PRIVATE tilesim tilesim_settings Catch2::Catch2 nlohmann_json::nlohmann_json)
target_compile_definitions(tilesim_tests PRIVATE TILESIM_SOURCE_DIR="${PROJECT_SOURCE_DIR}")
# Tests spend their time in the library, so optimising them only slows the build.
target_compile_options(tilesim_tests PRIVATE -O0)

include(Catch)
catch_discover_tests(tilesim_tests)
