# The settings that every target built from this tree shares.
add_library(tilesim_settings INTERFACE)
target_compile_features(tilesim_settings INTERFACE cxx_std_20)
target_include_directories(tilesim_settings INTERFACE ${PROJECT_SOURCE_DIR})
target_compile_options(tilesim_settings INTERFACE
  -Wall -Wextra -Wno-missing-field-initializers $<$<BOOL:${TILESIM_WERROR}>:-Werror>
  # When it optimises, GCC 12 sees overlaps inside std::string that are not there (its bug 105329).
  $<$<AND:$<CONFIG:Release>,$<CXX_COMPILER_ID:GNU>>:-Wno-restrict>
  -fno-semantic-interposition
  # A fused multiply-add rounds differently, and results may not depend on the host.
  -ffp-contract=off)
target_link_libraries(tilesim_settings INTERFACE fmt::fmt Threads::Threads PkgConfig::SystemC)

# Compiles the given sources of `target` as one file per directory, which parses their headers once.
function(tilesim_join_by_directory target)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  foreach(source IN LISTS ARGN)
    cmake_path(ABSOLUTE_PATH source)
    cmake_path(GET source PARENT_PATH directory)
    cmake_path(RELATIVE_PATH directory BASE_DIRECTORY ${PROJECT_SOURCE_DIR})
    if(NOT directory IN_LIST TILESIM_APART)
      string(MAKE_C_IDENTIFIER ${directory} group)
      set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
    endif()
  endforeach()
endfunction()

# Makes the object library tilesim_NAME of every source below the current folder, and puts it in libtilesim.
function(tilesim_folder name)
  cmake_parse_arguments(PARSE_ARGV 1 folder "" "" "USES;EXCEPT")
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.cpp)
  if(folder_EXCEPT)
    list(REMOVE_ITEM sources ${folder_EXCEPT})
  endif()
  add_library(tilesim_${name} OBJECT ${sources})
  tilesim_join_by_directory(tilesim_${name} ${sources})
  set_target_properties(tilesim_${name} PROPERTIES POSITION_INDEPENDENT_CODE ON)
  target_link_libraries(tilesim_${name} PRIVATE tilesim_settings ${folder_USES})
  target_link_libraries(tilesim PRIVATE tilesim_${name})
endfunction()
