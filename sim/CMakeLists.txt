tilesim_folder(sim USES Boost::program_options nlohmann_json::nlohmann_json yaml-cpp ZLIB::ZLIB)
