tilesim_folder(exchange)
