# Debian's, which sees Debian's NumPy and pandas. pip names its own.
set(Python_EXECUTABLE /usr/bin/python3 CACHE FILEPATH "The Python that the module is for")
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 REQUIRED CONFIG)

set(package ${CMAKE_CURRENT_BINARY_DIR}/tilesim)
file(MAKE_DIRECTORY ${package})
file(GLOB sources CONFIGURE_DEPENDS tilesim/*.py tilesim/*.pyi tilesim/py.typed)
foreach(source IN LISTS sources)
  cmake_path(GET source FILENAME name)
  file(CREATE_LINK ${source} ${package}/${name} SYMBOLIC)
endforeach()

# A wheel holds the whole installation inside the package's folder.
if(SKBUILD)
  set(destination .)
  set(way_to_library lib)
  install(PROGRAMS launcher.py DESTINATION ${SKBUILD_SCRIPTS_DIR} RENAME tilesim)
else()
  set(destination lib/python3/dist-packages/tilesim)
  set(way_to_library ../../..)
endif()

Python_add_library(tilesim_python MODULE WITH_SOABI module.cpp)
target_link_libraries(tilesim_python PRIVATE tilesim tilesim_settings pybind11::headers)
target_compile_definitions(tilesim_python PRIVATE TILESIM_VERSION="${PROJECT_VERSION}")
set_target_properties(tilesim_python PROPERTIES
  OUTPUT_NAME _core
  LIBRARY_OUTPUT_DIRECTORY ${package}
  CXX_VISIBILITY_PRESET hidden
  INSTALL_RPATH $ORIGIN/${way_to_library})
# So that whoever has built the program can install it.
add_dependencies(tilesim_cli tilesim_python)

install(TARGETS tilesim_python LIBRARY DESTINATION ${destination})
install(FILES ${sources} DESTINATION ${destination})

math(EXPR next_minor "${Python_VERSION_MINOR} + 1")
set(tilesim_python_depends
    "python3 (>= 3.${Python_VERSION_MINOR}), python3 (<< 3.${next_minor}), python3-numpy, python3-pandas" PARENT_SCOPE)
