// Least-squares and logistic regressions on each prefix of the scores.
#pragma once

#include "fpca/design.hpp"
#include "scoring/prediction.hpp"

namespace latentcv::fpca {

/// The regressions of one training set, with an entry or column for each count from 0 to the last.
struct Path {
  /// On the design's orthogonal columns, with zeros past each count's own.
  Matrix coefficients;
  std::vector<Status> statuses;
  Vector r2y;
  /// The training mean of the response, or of the second class's indicator.
  double mean = 0;
};

/// Least squares, or for classes a logistic regression, on the responses in `y_train`. Entries are
/// set for 0 and each of `counts`; logistic `r2y` only if `scores_training`.
Path fit_path(const Design& design, const Dataset& data, Rows y_train,
              std::span<const Index> counts, bool firth, bool scores_training, Team& team);

/// The path from the mean response followed by its slopes on the other columns of a design, of
/// which `fixed` are in every fit. Counts that need more columns are rank deficient.
Path least_squares_path(const Vector& slopes, double variance, Index fixed, Index entries);

/// Sets the values, and for classes the scores and labels, that `required` asks for. A class's
/// value and score are both its probability.
void predict_from(const Eigen::Ref<const Vector>& linear, bool classes,
                  const RequiredOutputs& required, Prediction& prediction);

/// The probability of the second class, for each of its log odds.
Vector probabilities(const Eigen::Ref<const Vector>& log_odds);

}  // namespace latentcv::fpca
