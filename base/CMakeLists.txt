tilesim_folder(base)
