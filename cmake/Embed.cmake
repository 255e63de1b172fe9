# Adds a source to `target` that defines traces::embedded_assets() from the given files.
function(tilesim_embed target)
  set(entries "")
  foreach(path IN LISTS ARGN)
    cmake_path(GET path FILENAME name)
    file(READ ${path} content)
    string(APPEND entries "{\"${name}\", R\"embedded(${content})embedded\"sv},\n")
  endforeach()
  set(source ${CMAKE_CURRENT_BINARY_DIR}/embedded_assets.cpp)
  file(WRITE ${source}.new "#include \"traces/html/assets.hpp\"
using namespace std::literals;
const std::map<std::string_view, std::string_view>& tilesim::traces::embedded_assets() {
  static const std::map<std::string_view, std::string_view> assets{\n${entries}};
  return assets;
}
")
  file(COPY_FILE ${source}.new ${source} ONLY_IF_DIFFERENT)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${ARGN})
  target_sources(${target} PRIVATE ${source})
endfunction()
