#pragma once

#include "kernels/recurrent/gate_work.hpp"
#include "kernels/recurrent/recurrent.hpp"

namespace tilesim::kernels {

/// One step of a recurrent layer and its derivative. Tensors are [batch, some number x units].
class Cell {
 public:
  struct Step {
    Tensors states;  ///< h first.
    Tensor z;        ///< x . kernel + bias.
    Tensors weights;
    GateWork work;
    bool saves = false;
  };
  struct Stepped {
    Tensors states;
    Tensors saved;  ///< What the backward pass needs, if the step saves.
  };

  struct BackStep {
    /// The states' gradients from the later step. That of h is in two parts, the first and the last of these,
    /// so that the fused gates can add them.
    Tensors gradients;
    Tensor dy;
    Tensors saved;
    Tensor earlier_h;  ///< If reads_earlier_h().
    Tensors transposed_weights;
    GateWork work;
  };
  struct SteppedBack {
    Tensors gradients;
    Tensors kept;  ///< The gradient of z, and whatever else those of the weights need.
  };

  explicit Cell(const RecurrentOptions& options)
      : activation_(gate_function(options.activation)),
        gating_(gate_function(options.recurrent_activation)) {}
  virtual ~Cell() = default;

  virtual std::string name() const = 0;
  virtual bool reads_earlier_h() const = 0;
  virtual int saved_count() const = 0;
  virtual Stepped forward(Step step) const = 0;
  virtual SteppedBack backward(BackStep step) const = 0;
  /// From the rows of all steps.
  virtual Tensors weight_gradients(Tensor earlier_h, const Tensors& saved, const Tensors& kept) const = 0;

 protected:
  GateFunction activation_;
  GateFunction gating_;
};

using CellPtr = std::shared_ptr<const Cell>;

/// Its weight is the recurrent kernel.
CellPtr lstm_cell(const RecurrentOptions& options);
/// With reset_after, its weights are the recurrent kernel and the candidate's recurrent bias. Without, they
/// are the gates' and the candidate's columns of that kernel.
CellPtr gru_cell(const RecurrentOptions& options);

}  // namespace tilesim::kernels
