tilesim_folder(compiler)
