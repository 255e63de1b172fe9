tilesim_folder(sim
  USES Boost::program_options nlohmann_json::nlohmann_json yaml-cpp ZLIB::ZLIB ${CMAKE_DL_LIBS}
  EXCEPT cli/main.cpp)
set_source_files_properties(cli/cli.cpp PROPERTIES COMPILE_DEFINITIONS TILESIM_VERSION="${PROJECT_VERSION}")

# Only the readers of the two formats see protobuf, whose headers are slow to compile.
protobuf_generate_cpp(graph_def_source graph_def_header frontends/tensorflow/graph_def.proto)
target_sources(tilesim_sim PRIVATE ${graph_def_source} ${graph_def_header})
set_source_files_properties(frontends/tensorflow/graph_def.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(frontends/onnx/read_model.cpp PROPERTIES COMPILE_DEFINITIONS "ONNX_ML=1;ONNX_NAMESPACE=onnx")
target_link_libraries(tilesim PRIVATE onnx_proto protobuf::libprotobuf)

add_executable(tilesim_cli cli/main.cpp)
target_link_libraries(tilesim_cli PRIVATE tilesim tilesim_settings)
