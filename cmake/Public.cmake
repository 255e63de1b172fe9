# What users see of the build: the program, and tilesim::tilesim, which is the library with only its public headers.
set(tilesim_public_headers sim/runtime/fabric.hpp sim/runtime/main_memory.hpp sim/api/commands.hpp sim/api/tilesim.hpp)

# The library finds its presets at ../share/tilesim, so the build tree is laid out like an installation.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/bin ${PROJECT_BINARY_DIR}/share ${PROJECT_BINARY_DIR}/include/tilesim)
file(CREATE_LINK ../tilesim ${PROJECT_BINARY_DIR}/bin/tilesim SYMBOLIC)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/share/tilesim SYMBOLIC)
foreach(header IN LISTS tilesim_public_headers)
  cmake_path(GET header FILENAME name)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${header} ${PROJECT_BINARY_DIR}/include/tilesim/${name} SYMBOLIC)
endforeach()

set_target_properties(tilesim PROPERTIES
  EXPORT_NAME runtime
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
  SOVERSION ${PROJECT_VERSION_MAJOR})
set_target_properties(tilesim_cli PROPERTIES
  OUTPUT_NAME tilesim
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH $ORIGIN/../lib)

add_library(tilesim_public INTERFACE)
add_library(tilesim::tilesim ALIAS tilesim_public)
set_target_properties(tilesim_public PROPERTIES EXPORT_NAME tilesim)
target_link_libraries(tilesim_public INTERFACE tilesim)
target_compile_features(tilesim_public INTERFACE cxx_std_20)
target_include_directories(tilesim_public INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/package/include>
  $<INSTALL_INTERFACE:include>)
