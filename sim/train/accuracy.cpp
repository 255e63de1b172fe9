#include "sim/train/accuracy.hpp"

#include "base/words.hpp"
#include "kernels/loss/cross_entropy.hpp"
#include "kernels/reduce/reduce.hpp"
#include "kernels/softmax/softmax.hpp"
#include "sim/runtime/saved_weights.hpp"

namespace tilesim::sim {
namespace {

constexpr const char* kPredictions = "(predicted classes)";

graph::Tensor find_logits(graph::Graph& graph, const std::string& loss) {
  graph.prune({graph.get(loss).id});
  for (int node = static_cast<int>(graph.nodes().size()) - 1; node >= 0; --node) {
    if (const graph::Tensor logits = kernels::logits_of(graph, graph.nodes()[node])) return logits;
  }
  refuse("--test-data measures a classifier, and there is no softmax or cross-entropy behind the loss '{}'",
         loss);
}

std::vector<double> classes_of(const memory::HostTensor& labels, Index choices) {
  const std::vector<double> values = labels.doubles();
  std::vector<double> classes;
  for (auto row = values.begin(); row != values.end(); row += choices)
    classes.push_back(choices == 1 ? *row : static_cast<double>(std::max_element(row, row + choices) - row));
  return classes;
}

}  // namespace

AccuracyTest::AccuracyTest(Job job, const std::string& loss, DataFiles files)
    : job_(std::move(job)), batches_(std::move(files), job_.model) {
  graph::Graph& graph = job_.model.graph;
  const graph::Tensor logits = find_logits(graph, loss);
  std::vector<std::string> labels = keys_of(batches_.data());
  for (const std::string& input : inputs_behind(logits)) {
    if (std::erase(labels, input) == 0 && !job_.feeds.contains(input))
      refuse("--test-data is missing for the input '{}'", input);
  }
  if (labels.size() != 1) refuse("--test-data needs one file of labels, and got {}", labels.size());
  const Index count = graph.get(labels[0]).shape().product();
  const graph::Tensor predictions = kernels::argmax(logits, -1);
  if (count != logits.shape().product() && count != predictions.shape().product()) {
    refuse("--test-data: '{}' holds no classes for logits of {}", labels[0], to_string(logits.shape()));
  }
  labels_ = classes_of(batches_.data().at(labels[0]), count / predictions.shape().product());
  graph.name(predictions, kPredictions);
  job_.request.fetches = {kPredictions};
}

double AccuracyTest::run(const NamedTensors& weights) && {
  std::erase_if(job_.feeds, [&](const auto& feed) { return weights.contains(feed.first); });
  start_from(weights, job_.model);
  Session session(std::move(job_.model), job_.target, job_.request, job_.session);
  if (!session.report().memory.fits) throw FitError("the model does not fit for the test");
  std::size_t seen = 0;
  double right = 0;
  for (Index step = 0; step < batches_.steps_per_pass(); ++step) {
    if (job_.request.progress)
      job_.request.progress("testing",
                            static_cast<double>(step) / static_cast<double>(batches_.steps_per_pass()));
    const StepResult result =
        at_place("--test-data", [&] { return session.step(batches_.feeds(step, job_.feeds)); });
    // The last batch wraps round to rows that have been counted.
    for (const double predicted : result.values.at(kPredictions).doubles()) {
      if (seen < labels_.size() && predicted == labels_[seen++]) ++right;
    }
  }
  return right / static_cast<double>(seen);
}

}  // namespace tilesim::sim
