#pragma once

#include "data/dataset.hpp"
#include "latentcv/model.hpp"

namespace latentcv {

/// The parts of a prediction that will be read.
struct Wants {
  bool values = false;
  bool scores = false;
  bool labels = false;
  bool errors = false;
  bool training = false;
  /// FPCA's values are errors by hidden blocks, not by projection.
  bool gaps = false;
};

constexpr bool has_failed(Status status) { return status >= Status::separated; }

/// What one candidate says about the test rows of one fold. A failed one has only its status.
struct Prediction {
  Status status = Status::ok;
  Index components = 0;
  /// Responses, or class indicators or probabilities; for FPCA, each curve's error.
  Matrix values;
  Matrix scores;
  Codes labels;
  /// `errors`: sums of squares of y about the prediction, and about the training mean.
  double squared_error = 0;
  double squared_total = 0;
  /// `training`: R2 on the training rows.
  double r2y = kNaN;
};

/// The observed side of some rows. `y` is filled only for regression metrics that read values.
struct Truth {
  Codes rows;
  Matrix y;
  Codes labels;
};

}  // namespace latentcv
