// All that a PLS model may ask of the data. A lane is one fit: one training set and one response.
//
//   Z  n x p  the training rows of X: centred, scaled, and times the roots of their weights.
//             With a kernel, its features.
//   F  n x q  the responses or class contrasts, treated likewise.
//   S  p x q  Z'F, the cross-covariance.
//   K  n x n  Z Z', the Gram or kernel matrix.
//   w         a weight, in the space of variables. So are loadings and the columns of S.
//   t         a score Z w, in the space of samples.
//
// A model may combine the vectors of one space linearly, and take their inner products through its
// `Space`. It may not read single entries, whose meaning depends on the operator, unless its
// `ProductCounts` asks for the columns or the rows.
#pragma once

#include "operators/operator_lane.hpp"

namespace latentcv {

/// A handle on one fit, which is cheap to copy.
class Lane {
 public:
  /// A product to `co_await`. The model pauses until the operator has made those of many lanes.
  struct [[nodiscard]] PendingProduct {
    OperatorLane& lane;
    bool await_ready() const { return lane.serve(); }
    void await_suspend(std::coroutine_handle<> handle) const { lane.paused = handle; }
    void await_resume() const {}
  };

  explicit Lane(OperatorLane& lane) : lane_(lane) {}

  const LaneConfig& config() const { return lane_.config; }
  const Fold& fold() const { return lane_.fold; }
  const Space& variables() const { return lane_.variables; }
  const Space& samples() const { return lane_.samples; }
  /// q, the number of columns of F.
  Index responses() const { return config().y_basis.width; }
  /// The most components that Z can have.
  Index rank_limit() const { return lane_.rank_limit; }
  /// The squared Frobenius norm of Z, or a modest bound on it.
  double z_squared_norm() const { return lane_.z_squared_norm; }
  const ResponseSummary& summary() const { return lane_.summary; }
  /// n x (q + extras [+ 1]): F, then the additional responses, then a column of ones for uncentred
  /// models. Empty if the operator does not hold rows.
  const Matrix& response() const { return lane_.response; }

  /// out = Z in, for `count` vectors that follow one another. `adjoint_follows` is false if Z'out
  /// will not be needed.
  PendingProduct forward(const double* in, double* out, Index count = 1,
                         bool adjoint_follows = true) const {
    return ask({OperatorLane::Product::forward, in, out, count, adjoint_follows});
  }
  /// out = Z'in, for `count` vectors that follow one another.
  PendingProduct adjoint(const double* in, double* out, Index count = 1) const {
    return ask({OperatorLane::Product::adjoint, in, out, count});
  }
  /// out = Z'[F, additional responses], which is q + extras variable vectors.
  PendingProduct cross(double* out) const {
    return ask(
        {OperatorLane::Product::cross, response().data(), out, responses() + config().extras});
  }
  /// The same two products for a variable vector that holds only the listed `columns`, at once.
  /// They return false, and do nothing, unless the operator can read single columns. Such an
  /// operator reads no weight in `score_above_noise`, and never serves a final model.
  bool forward_listed(Rows columns, const double* in, double* out) const {
    return lane_.forward_listed(columns, in, out);
  }
  bool adjoint_listed(Rows columns, const double* in, double* out) const {
    return lane_.adjoint_listed(columns, in, out);
  }
  /// Whether the operator solves the small eigenproblems of many lanes side by side.
  bool finds_singular_pairs() const { return lane_.finds_singular_pairs; }
  /// If so, the leading singular pair of a unit weight, as a matrix with a column for each index of
  /// the first of X's two modes.
  PendingProduct singular_pair(const double* weight, SingularPair& pair) const {
    return ask({OperatorLane::Product::singular_pair, weight, nullptr, 1, false, &pair});
  }
  /// Writes q + 1 values: F't, then the weighted sum of t.
  void correlate(const double* score, double* out) const { lane_.correlate(score, out); }

  /// Whether a variable vector Z'u is more than rounding, given its squared norm and that of u, the
  /// `source`. `sets_direction` says that its inner products with others will choose a weight.
  bool weight_above_noise(const double* vector, double squared_norm, double source,
                          bool sets_direction) const {
    return lane_.weight_above_noise(vector, squared_norm, source, sets_direction);
  }
  /// Whether the orthogonalised score of a unit `weight`, of this squared norm, is more than
  /// rounding.
  bool score_above_noise(const double* weight, double squared_norm) const {
    return lane_.score_above_noise(weight, squared_norm);
  }
  /// Whether rounding may have spoiled this fit, which is then redone on a more stable operator.
  /// The two tests above set this if they cannot tell.
  bool lost_precision() const { return lane_.lost_precision; }
  void require_precision(bool is_precise) const { lane_.lost_precision |= !is_precise; }

  /// The scores of the scored rows, from a matrix of sample vectors. They are final only once they
  /// have been listed in `LaneResult::deferred_scores` and the lane has finished.
  Scores held_out_scores(const Eigen::Ref<const Matrix>& scores) const {
    return Matrix(scores.middleRows(samples().dot_length, lane_.scored));
  }

  // The rest is for a final model.

  const ColumnScaling& columns() const { return lane_.columns; }
  /// The mean of each training column of the kernel, before centring.
  const Vector& kernel_means() const { return lane_.kernel_means; }
  /// R such that the first `count` scores are Z R: a row per variable, or per training row with a
  /// kernel.
  Eigen::Ref<const Matrix> rotations(const Matrix& scores, Index count) const {
    const Index rows = config().has_kernel() ? fold().n_train : variables().dot_length;
    return scores.block(samples().dot_length, 0, rows, count);
  }
  /// For a kernel: writes n values on the training rows, weighted and centred, to out[row of X].
  void scatter(const double* in, double* out) const { lane_.scatter(in, out); }

 private:
  PendingProduct ask(OperatorLane::Request request) const {
    lane_.request = request;
    return {lane_};
  }

  OperatorLane& lane_;
};

}  // namespace latentcv
