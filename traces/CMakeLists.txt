tilesim_folder(traces USES nlohmann_json::nlohmann_json)
