// Ranks for AUROC and Spearman's correlation, and for their jackknife.
#pragma once

#include "support/dense.hpp"

namespace latentcv {

/// Values sorted once, so that they can be ranked again with any run of them left out.
class Ranking {
 public:
  struct Item {
    double value;
    Code position;
  };
  using Run = std::span<const Item>;

  explicit Ranking(const Eigen::Ref<const Vector>& values);

  /// Ranks less their mean, with ties sharing theirs. Positions first..last-1 take no part and get
  /// 0.
  Vector centred_ranks(Index first = 0, Index last = 0) const;

  /// Calls visit(run) for each run of equal values, from the lowest up.
  template <class Visit>
  void for_each_run(const Visit& visit) const {
    for (std::size_t start = 0, end; start < sorted_.size(); start = end) {
      for (end = start + 1; end < sorted_.size() && sorted_[end].value == sorted_[start].value;)
        ++end;
      visit(Run(sorted_).subspan(start, end - start));
    }
  }

 private:
  std::vector<Item> sorted_;
};

}  // namespace latentcv
