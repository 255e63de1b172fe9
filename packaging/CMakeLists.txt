add_executable(tilesim_man_page man_page.cpp)
target_link_libraries(tilesim_man_page PRIVATE tilesim tilesim_settings)
add_custom_command(OUTPUT tilesim.1 COMMAND tilesim_man_page ${PROJECT_VERSION} > tilesim.1 DEPENDS tilesim_man_page tilesim)
add_custom_target(tilesim_manual DEPENDS tilesim.1)
# So that whoever has built the program can install it.
add_dependencies(tilesim_cli tilesim_manual)

install(FILES ${CMAKE_CURRENT_BINARY_DIR}/tilesim.1 DESTINATION share/man/man1)
install(FILES completion.bash DESTINATION share/bash-completion/completions RENAME tilesim)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION share/doc/tilesim)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The tilesim maintainers")
set(CPACK_PACKAGE_DESCRIPTION
    "It predicts the time and memory of a neural network on an IPU, a Hexagon HTP, a TPU or a chip of your own.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
if(TILESIM_PYTHON)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "${tilesim_python_depends}")
endif()
include(CPack)
