# Only the fuzz preset links the fuzzer. Other builds compile its sources, so that they keep up with the library.
add_library(tilesim_fuzz_targets OBJECT fmt_for_clang.cpp mutators.cpp targets.cpp)
target_link_libraries(tilesim_fuzz_targets PUBLIC tilesim tilesim_settings protobuf::libprotobuf)

if(TILESIM_FUZZ)
  add_executable(tilesim_fuzz ../support/cli.cpp)
  target_link_libraries(tilesim_fuzz PRIVATE tilesim_fuzz_targets)
  target_link_options(tilesim_fuzz PRIVATE -fsanitize=fuzzer)
else()
  target_compile_options(tilesim_fuzz_targets PRIVATE -O0)
endif()
