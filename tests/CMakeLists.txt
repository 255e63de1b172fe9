find_package(Catch2 2 REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *_test.cpp support/*.cpp)
add_executable(tilesim_tests ${sources})
list(FILTER sources EXCLUDE REGEX "/runner.cpp$")
tilesim_join_by_directory(tilesim_tests ${sources})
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
foreach(fixture checks no_cost other_version)
  add_library(${fixture} MODULE kernels/package/fixtures/${fixture}/package.cpp)
  target_include_directories(${fixture} PRIVATE ${TILESIM_PACKAGE_HEADERS})
  target_compile_features(${fixture} PRIVATE cxx_std_17)
  set_target_properties(${fixture} PROPERTIES LIBRARY_OUTPUT_DIRECTORY packages)
  add_dependencies(tilesim_tests ${fixture})
endforeach()
set_source_files_properties(kernels/package/package_test.cpp sim/explore/sweep_test.cpp PROPERTIES
  COMPILE_DEFINITIONS TILESIM_BUILD_DIR="${PROJECT_BINARY_DIR}")

foreach(example main-memory/refreshing_dram fabric/shared_bus)
  cmake_path(GET example FILENAME program)
  add_executable(${program} ${PROJECT_SOURCE_DIR}/examples/${example}.cpp)
  target_include_directories(${program} PRIVATE ${PROJECT_BINARY_DIR}/include)
  target_link_libraries(${program} PRIVATE tilesim PkgConfig::SystemC)
  add_dependencies(tilesim_tests ${program})
endforeach()

add_test(NAME "Installed: the library's examples build and run"
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/library_examples ${PROJECT_BINARY_DIR})
add_test(NAME "Installed: the .deb runs outside the checkout, with its man page and completion"
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/debian_package ${PROJECT_BINARY_DIR})
add_test(NAME "Installed: the first release's library examples build and run"
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/install/library_examples ${PROJECT_BINARY_DIR}
                 ${CMAKE_CURRENT_SOURCE_DIR}/released/library)
add_test(NAME "Installed: the first release's main memory, op package and files work"
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/released/check.py ${PROJECT_BINARY_DIR})
add_test(NAME "Capped: input past a limit is refused in little memory"
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/limits/refusals.py $<TARGET_FILE:tilesim_cli>)

if(TILESIM_PYTHON)
  file(GLOB python_tests CONFIGURE_DEPENDS python/test_*.py)
  foreach(file IN LISTS python_tests)
    cmake_path(GET file STEM name)
    add_test(NAME "Python: ${name}" COMMAND ${Python_EXECUTABLE} -m pytest ${file})
    set_tests_properties("Python: ${name}" PROPERTIES ENVIRONMENT_MODIFICATION
      "PYTHONPATH=set:${PROJECT_BINARY_DIR}/python;PATH=path_list_prepend:${PROJECT_BINARY_DIR}/bin")
  endforeach()
endif()

add_subdirectory(fuzz)
