# The folders are fixed, because the program finds the library, and the library its presets, by relative paths.
install(TARGETS tilesim_cli RUNTIME DESTINATION bin)
install(TARGETS tilesim tilesim_public EXPORT tilesim LIBRARY DESTINATION lib)
install(DIRECTORY configs/ DESTINATION share/tilesim)
install(FILES ${tilesim_public_headers} DESTINATION include/tilesim)
install(DIRECTORY kernels/package/include/ DESTINATION include)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(tilesimConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(EXPORT tilesim NAMESPACE tilesim:: FILE tilesimConfig.cmake DESTINATION lib/cmake/tilesim)
install(FILES ${PROJECT_BINARY_DIR}/tilesimConfigVersion.cmake DESTINATION lib/cmake/tilesim)
