#include "sim/cli/cli.hpp"

int main(int count, char** words) {
  return tilesim::sim::run_cli({words + 1, words + count}, tilesim::sim::standard_console());
}
