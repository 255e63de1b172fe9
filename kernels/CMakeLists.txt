tilesim_folder(kernels USES Eigen3::Eigen)
