#pragma once

#include "operators/operator.hpp"

namespace latentcv {

/// Above this many folds in a partition, the moments operator adds rows to runs of folds.
inline constexpr Index kMostBins = 32;

/// Weighted sums of products over some rows of [X - shift, 1, steering - origin], packed in one
/// array: for each of the first p + 1 columns its products with itself and those after it, then the
/// sum of the steering's squares. Sums over different rows simply add.
class MomentLayout {
 public:
  explicit MomentLayout(const LaneConfig& config);

  const Index cols;
  const Index width;  ///< cols + 1 + the steering's.

  Index size() const { return start(cols + 1) + 1; }
  /// Where the column's product with itself stands.
  Index start(Index col) const { return col * width - col * (col - 1) / 2; }
  Index at(Index row, Index col) const { return start(col) + row - col; }

  /// Adds the rows of the plan, as `draw` joins them, with the user's weights.
  void add_rows(const Draw& draw, Rows rows, double* sums, Write write) const;

  /// out = X'X in, for the shifted X.
  void multiply(const double* sums, const double* in, double* out) const;

 private:
  const LaneConfig& config_;
  const Vector& shift_;
};

/// The moments of several lanes, each from adding the cells of rows that it trains on, so that no
/// held-out row is ever subtracted.
class LaneMoments {
 public:
  /// A partition's folds, in runs of `span` that are called bins.
  struct PartitionBins {
    Rows labels;
    Index folds = 0;
    Index span = 1;
    Index first_output = 0;

    Index bins() const { return ceil_div(folds, span); }
    /// Of all the training rows but a bin's; the outer split comes last.
    Index output(Code fold) const { return first_output + (fold < 0 ? bins() : fold / span); }
  };

  /// `class_factors`, unless empty, has a row per output and a column per class.
  LaneMoments(const LaneConfig& config, const MomentLayout& layout, const Draw& draw,
              std::span<const PartitionBins> partitions, const Matrix& class_factors, Team& team);

  const double* operator[](Index output) const { return outputs_ + output * stride_; }

 private:
  Index stride_;
  Buffer cells_, weighted_;
  double* outputs_;
};

}  // namespace latentcv
