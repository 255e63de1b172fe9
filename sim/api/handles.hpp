#pragma once

#include "frontends/import/dialect.hpp"
#include "sim/api/tilesim.hpp"

// What lies behind the installed header's handles.
namespace tilesim::sim {

struct GraphState {
  frontends::SourceGraph source;
  const frontends::Dialect* dialect = nullptr;
  std::map<std::string, Dims> shapes;  ///< From Op::fix_shape().
};

struct Handles {
  static Op op(std::shared_ptr<GraphState> graph, std::string name, double learning_rate = 0) {
    Op op;
    op.graph_ = std::move(graph);
    op.name_ = std::move(name);
    op.learning_rate_ = learning_rate;
    return op;
  }
  static Graph graph(std::shared_ptr<GraphState> state) {
    Graph graph;
    graph.state_ = std::move(state);
    return graph;
  }
  static Report report(std::shared_ptr<const traces::Report> figures) {
    Report report;
    report.report_ = std::move(figures);
    return report;
  }
  static Computation computation(std::shared_ptr<TransformerState> transformer, std::size_t position) {
    Computation computation;
    computation.transformer_ = std::move(transformer);
    computation.position_ = position;
    return computation;
  }

  static const std::shared_ptr<GraphState>& state_of(const Op& op) { return op.graph_; }
  static const std::shared_ptr<GraphState>& state_of(const Graph& graph) { return graph.state_; }
  static double learning_rate_of(const Op& op) { return op.learning_rate_; }
};

Array to_array(const memory::HostTensor& tensor);
/// Refuses an array with the wrong number of values, or with one that `dtype` is not for.
memory::HostTensor from_array(const Array& array, memory::DType dtype);

}  // namespace tilesim::sim
