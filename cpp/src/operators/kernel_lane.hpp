// The lane of the operators that apply only K, and the kernel functions.
#pragma once

#include "operators/operator_lane.hpp"

namespace latentcv {

/// A lane whose operator applies only a symmetric matrix K, to the training entries of a vector.
///
/// Usually K = Z Z'. The variable vector Z' u is then stored as K u followed by u, so that Z times
/// it is a copy. For direct kernel PLS, Z = K and variable vectors are plain. Either way, for a
/// final model, a sample vector ends with the vector that K maps to it.
class KernelLane : public RowLane {
 public:
  /// If it `defers_scores`, it is laid out as for a final model, and the operator applies the
  /// scored rows of K only once, to the deferred scores.
  KernelLane(const LaneConfig& config, Fold fold, bool defers_scores = false);

  /// Sets `z_squared_norm` from the trace of K, or a bound on it.
  void set_trace(double trace);

  bool weight_above_noise(const double* vector, double squared_norm, double source,
                          bool sets_direction) override;
  bool score_above_noise(const double* weight, double squared_norm) override;

  /// Leaves the operator to write K input(i) to the start of output(i).
  bool serve() override;

 private:
  /// The rows of K that a product gives.
  Index rows_;
  /// Whether a sample vector ends with the vector that K maps to it.
  bool keeps_source_;
};

/// Replaces inner products with the model's kernel less a constant, which centring removes anyway.
/// That keeps the digits of a kernel that is nearly flat. The norms are those of the rows squared.
void apply_kernel(const Kernel& kernel, double gamma, Eigen::Ref<Matrix> products,
                  const Vector& row_norms, const Vector& col_norms, Team& team);

}  // namespace latentcv
