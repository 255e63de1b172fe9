# The library finds its presets at ../share/tilesim, so the build tree is laid out like an installation.
set_target_properties(tilesim PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
set_target_properties(tilesim_cli PROPERTIES
  OUTPUT_NAME tilesim
  RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}
  INSTALL_RPATH $ORIGIN/../lib)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/share)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/configs ${PROJECT_BINARY_DIR}/share/tilesim SYMBOLIC)

install(TARGETS tilesim LIBRARY DESTINATION lib)
install(TARGETS tilesim_cli RUNTIME DESTINATION bin)
install(DIRECTORY configs/ DESTINATION share/tilesim)
install(DIRECTORY kernels/package/include/ DESTINATION include)
install(FILES sim/api/main_memory.hpp DESTINATION include/tilesim)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/tilesim)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/sim/api/main_memory.hpp ${PROJECT_BINARY_DIR}/include/tilesim/main_memory.hpp SYMBOLIC)
