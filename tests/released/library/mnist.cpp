// Trains softmax regression on MNIST, and prints the cost at each step.
// usage: mnist mnist.pbtxt train-images-idx3-ubyte.gz train-labels-idx1-ubyte.gz
#include <cstdio>
#include <exception>
#include <stdexcept>
#include <tilesim/tilesim.hpp>

namespace {

constexpr std::int64_t kBatch = 128;
constexpr std::int64_t kPixels = 784;
constexpr std::int64_t kClasses = 10;
constexpr int kSteps = 60;
constexpr double kLearningRate = 0.1;

struct Batch {
  tilesim::Array x{{kBatch, kPixels}, {}};
  tilesim::Array t{{kBatch, kClasses}, {}};
};

/// Rows are taken in order, and wrap round.
Batch batch_at(int step, const tilesim::Array& images, const tilesim::Array& labels) {
  Batch batch;
  for (std::int64_t at = step * kBatch; at < (step + 1) * kBatch; ++at) {
    const std::size_t row = at % labels.values.size();
    for (int pixel = 0; pixel < kPixels; ++pixel)
      batch.x.values.push_back(images.values[row * kPixels + pixel] / 255);
    for (int digit = 0; digit < kClasses; ++digit)
      batch.t.values.push_back(labels.values[row] == digit ? 1 : 0);
  }
  return batch;
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 4) {
    std::fputs("usage: mnist GRAPH IMAGES LABELS\n", stderr);
    return 2;
  }
  const tilesim::Array images = tilesim::read_array(argv[2]);
  const tilesim::Array labels = tilesim::read_array(argv[3]);
  if (labels.values.empty() || images.values.size() != labels.values.size() * kPixels)
    throw std::runtime_error("each label needs an image of 28 x 28 pixels");

  tilesim::Importer importer;
  importer.import_protobuf(argv[1]);
  const std::vector<tilesim::Op> ops = importer.get_op_handle({"x", "t", "cost", "init"});
  const tilesim::Op &x = ops[0], &t = ops[1], &cost = ops[2], &init_op = ops[3];
  x.fix_shape({kBatch, kPixels});
  t.fix_shape({kBatch, kClasses});
  const tilesim::Op updates = tilesim::SgdOptimizer(kLearningRate).minimize(cost);

  tilesim::Transformer transformer;
  const tilesim::Computation train = transformer.computation({cost, updates}, x, t);
  const tilesim::Computation init = transformer.computation(init_op);
  transformer.initialize();

  init();
  for (int step = 0; step < kSteps; ++step) {
    const Batch batch = batch_at(step, images, labels);
    const tilesim::Results results = train(batch.x, batch.t);
    std::printf("step %d: cost %.4f, in %ld cycles\n", step + 1, results.values[0].values[0],
                results.report.cycles());
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
