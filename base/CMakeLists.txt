tilesim_folder(base USES yaml-cpp ${CMAKE_DL_LIBS})
