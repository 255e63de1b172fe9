tilesim_folder(frontends USES nlohmann_json::nlohmann_json ZLIB::ZLIB PkgConfig::HDF5 PkgConfig::Zip ${TILESIM_LEVELDB})

# Only the readers of the two formats see protobuf, whose headers are slow to compile.
protobuf_generate_cpp(graph_def_source graph_def_header tensorflow/graph_def.proto)
target_sources(tilesim_frontends PRIVATE ${graph_def_source} ${graph_def_header})
set_source_files_properties(tensorflow/graph_def.cpp tensorflow/inline_calls.cpp tensorflow/saved_model.cpp
  PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
set_source_files_properties(onnx/read_model.cpp PROPERTIES COMPILE_DEFINITIONS "ONNX_ML=1;ONNX_NAMESPACE=onnx")
target_link_libraries(tilesim PRIVATE onnx_proto protobuf::libprotobuf)
