// Imports a GraphDef that adds 1 and 2, and runs it.
// usage: add add.pbtxt
#include <cstdio>
#include <exception>
#include <tilesim/tilesim.hpp>

int main(int argc, char** argv) try {
  if (argc != 2) {
    std::fputs("usage: add GRAPH\n", stderr);
    return 2;
  }
  tilesim::Importer importer;
  importer.import_protobuf(argv[1]);

  tilesim::Transformer transformer;
  const tilesim::Computation add = transformer.computation(importer.get_op_handle("add"));
  transformer.initialize();

  const tilesim::Results results = add();
  std::printf("%g, in %ld cycles\n", results.values[0].values[0], results.report.cycles());
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
