tilesim_folder(traces USES nlohmann_json::nlohmann_json)

include(${PROJECT_SOURCE_DIR}/cmake/Embed.cmake)
file(GLOB assets CONFIGURE_DEPENDS html/assets/*.js html/assets/*.css)
tilesim_embed(tilesim_traces ${assets} ${TILESIM_CHART_JS})
