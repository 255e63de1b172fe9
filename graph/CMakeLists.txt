tilesim_folder(graph)
