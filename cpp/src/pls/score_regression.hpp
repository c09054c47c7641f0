#pragma once

#include "model/learner.hpp"

namespace latentcv {

/// The regression of the responses or class indicators on orthonormal scores, for every prefix.
struct ScoreRegression {
  Matrix loadings;  ///< (components, responses)
  Vector intercepts;
  Vector score_sums;    ///< Weighted; zero if the scores are centred.
  Vector class_totals;  ///< Weights; empty for regression.
  /// If not empty, LDA's ridge applies to scores * mixing.
  Matrix score_r;

  Index components() const { return loadings.rows(); }
  /// The weighted mean scores of a class's training rows; zero if it has none.
  auto class_mean(Index g) const {
    const double weight = class_totals[g];
    return (loadings.col(g) + intercepts[g] * score_sums) * (weight > 0 ? 1 / weight : 0);
  }
};

/// Linear discriminant analysis on each prefix of a head's scores.
class Discriminant {
 public:
  explicit Discriminant(const ScoreRegression& regression);

  /// Fits the first `count` scores. Class scores are then scores * slopes() + offsets.
  void fit(Index count);
  auto slopes() const { return slopes_.topRows(count_); }
  Vector offsets;

 private:
  const ScoreRegression& regression_;
  Index count_ = 0;
  double freedom_;
  bool collinear_;
  Matrix means_, within_, factor_, slopes_;
  Vector priors_;
};

/// Gives each row the class with its highest score.
void label_by_scores(Prediction& out);

/// Predicts the rows of `scores` with one count after another, in ascending order.
class Predictor {
 public:
  Predictor(const ScoreRegression& regression, const Model& model, Eigen::Ref<const Matrix> scores,
            const RequiredOutputs& required);

  /// Sets whichever of the values, scores and labels are wanted. `out` must be the same each time.
  void predict(Index count, Prediction& out);

 private:
  void discriminate(Index count, Prediction& out);
  void decide(Prediction& out) const;

  const ScoreRegression& regression_;
  const Model& model_;
  Eigen::Ref<const Matrix> scores_;
  RequiredOutputs required_;
  Index done_ = -1;
  std::optional<Discriminant> discriminant_;
};

}  // namespace latentcv
