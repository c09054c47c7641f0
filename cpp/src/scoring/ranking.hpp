// Ranks for AUROC and Spearman's correlation, and for their jackknife.
#pragma once

#include "support/dense.hpp"

namespace latentcv {

/// Values sorted once, so that they can be ranked again with any run of them left out.
class Ranking {
 public:
  explicit Ranking(const Eigen::Ref<const Vector>& values);

  /// Ranks less their mean, with ties sharing theirs. Positions first..last-1 take no part and get
  /// 0.
  Vector centred_ranks(Index first = 0, Index last = 0) const;

 private:
  struct Item {
    double value;
    Code position;
  };
  std::vector<Item> sorted_;
};

}  // namespace latentcv
