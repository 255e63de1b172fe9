tilesim_folder(tiles)
