#pragma once

#include <memory>

#include "latentcv/types.hpp"

namespace latentcv {

/// Borrowed arrays with one entry, or one C-ordered row, per sample. Only `x` is required.
struct Inputs {
  Table x;                   ///< N-way samples are flattened in C order.
  std::vector<Index> shape;  ///< Of one sample; by default its columns.
  std::span<const double> y;
  std::span<const Code> labels;  ///< 0..classes-1, instead of `y`.
  Code classes = 0;
  std::span<const double> weights;
  /// Instead of `weights`: those of one training set, given its rows.
  std::function<std::vector<double>(std::span<const Code>)> weights_of;
  std::span<const double> y_extra;     ///< N-CPLS's additional responses.
  std::span<const double> covariates;  ///< Of FPCA regression.
  std::span<const Code> groups;        ///< From 0. No fold of ours splits a group.
  std::span<const Code> strata;        ///< From 0. Our folds spread each stratum evenly.
};

class Dataset;

/// Checked inputs, with whatever several runs on them can share. The arrays must outlive it and
/// stay unchanged. Threads may share one.
class Data {
 public:
  explicit Data(Inputs inputs);

  /// (pairs, 2): each row of X that repeats an earlier one, and that earlier row.
  Array<Index> duplicates() const;
  /// A hash of X's present values.
  std::uint64_t fingerprint() const;

  const Dataset& dataset() const { return *dataset_; }

 private:
  std::shared_ptr<const Dataset> dataset_;
};

}  // namespace latentcv
