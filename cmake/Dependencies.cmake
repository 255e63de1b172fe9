# pip may run in a conda environment, whose own fmt, protobuf and HDF5 do not go with the system's other libraries.
if(SKBUILD)
  list(APPEND CMAKE_PREFIX_PATH /usr)
endif()

find_package(Boost 1.74 REQUIRED COMPONENTS program_options)
find_package(Ceres 2.1 REQUIRED)
find_package(Eigen3 3.4 REQUIRED NO_MODULE)
find_package(fmt 9 REQUIRED)
find_package(nlohmann_json 3 REQUIRED)
find_package(Protobuf REQUIRED)
find_package(ONNX REQUIRED)
find_package(Threads REQUIRED)
find_package(yaml-cpp REQUIRED)
find_package(ZLIB REQUIRED)

# Debian's SystemC has no CMake package, and links only against its own C++17 interface.
find_package(PkgConfig REQUIRED)
pkg_check_modules(SystemC REQUIRED IMPORTED_TARGET systemc)
target_compile_definitions(PkgConfig::SystemC INTERFACE SC_CPLUSPLUS=201703L)

pkg_check_modules(HDF5 REQUIRED IMPORTED_TARGET hdf5)
pkg_check_modules(Zip REQUIRED IMPORTED_TARGET libzip)

# LevelDB's own package asks for Snappy's headers, which nothing here needs.
find_library(TILESIM_LEVELDB leveldb REQUIRED)

# Chart.js 3, from Debian's libjs-chart.js. The pages hold it whole, with its licence notice.
find_file(TILESIM_CHART_JS chart.min.js PATHS /usr/share/javascript/chart.js REQUIRED)
