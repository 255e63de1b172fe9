tilesim_folder(memory USES Eigen3::Eigen)
