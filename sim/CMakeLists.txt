tilesim_folder(sim
  USES Boost::program_options Ceres::ceres nlohmann_json::nlohmann_json ZLIB::ZLIB
  EXCEPT cli/main.cpp)
set_source_files_properties(cli/cli.cpp PROPERTIES COMPILE_DEFINITIONS TILESIM_VERSION="${PROJECT_VERSION}")

add_executable(tilesim_cli cli/main.cpp)
target_link_libraries(tilesim_cli PRIVATE tilesim tilesim_settings)
