# The library finds its presets at ../share/tilesim, so the build tree is laid out like an installation.
set_target_properties(tilesim PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set_target_properties(tilesim_cli PROPERTIES
  OUTPUT_NAME tilesim
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH $ORIGIN/../lib)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/share/tilesim SYMBOLIC)

# tilesim::tilesim is the library with only its installed headers, after installation and in a parent project alike.
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/tilesim)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/sim/api/tilesim.hpp ${PROJECT_BINARY_DIR}/include/tilesim/tilesim.hpp SYMBOLIC)
add_library(tilesim_public INTERFACE)
add_library(tilesim::tilesim ALIAS tilesim_public)
target_link_libraries(tilesim_public INTERFACE tilesim)
target_compile_features(tilesim_public INTERFACE cxx_std_20)
target_include_directories(tilesim_public INTERFACE
  $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>
  $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/kernels/package/include>
  $<INSTALL_INTERFACE:include>)
set_target_properties(tilesim_public PROPERTIES EXPORT_NAME tilesim)
set_target_properties(tilesim PROPERTIES EXPORT_NAME runtime)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(tilesimConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(TARGETS tilesim tilesim_public EXPORT tilesim LIBRARY DESTINATION lib)
install(EXPORT tilesim NAMESPACE tilesim:: FILE tilesimConfig.cmake DESTINATION lib/cmake/tilesim)
install(FILES ${PROJECT_BINARY_DIR}/tilesimConfigVersion.cmake DESTINATION lib/cmake/tilesim)
install(FILES sim/api/tilesim.hpp DESTINATION include/tilesim)
install(TARGETS tilesim_cli RUNTIME DESTINATION bin)
install(DIRECTORY configs/ DESTINATION share/tilesim)
install(DIRECTORY kernels/package/include/ DESTINATION include)
install(FILES sim/api/main_memory.hpp DESTINATION include/tilesim)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/tilesim)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/sim/api/main_memory.hpp ${PROJECT_BINARY_DIR}/include/tilesim/main_memory.hpp SYMBOLIC)
