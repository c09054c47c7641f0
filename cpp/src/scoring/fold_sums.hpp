// The sums of a metric, by fold and candidate.
#pragma once

#include "scoring/scorer.hpp"

namespace latentcv {

/// Threads may record different folds at once.
class FoldSums {
 public:
  /// `has_single_rows` promises that no fold scores several rows, or scales their errors. If the
  /// metric reads just one number of a row's prediction, that is then kept in place of its sums.
  FoldSums(const Scorer& scorer, Index folds, Index candidates, bool has_single_rows);

  void record(Index fold, Index candidate, const Truth& truth, const Prediction& prediction);

  /// Gives the sums of any fold and candidate, until it is called again. Each thread needs its own.
  class Reader {
   public:
    explicit Reader(const FoldSums& table);

    const double* operator()(Index fold, Index candidate) {
      const double* const kept = table_.values_.data() + table_.place(fold, candidate);
      return table_.rows_.empty() ? kept : tally(table_.rows_[fold], *kept);
    }

   private:
    const double* tally(Code row, double number);

    const FoldSums& table_;
    Truth truth_;
    Prediction prediction_;
    Vector sums_;
  };

  /// The memory that holds at least one number per fold and candidate, in that order. Whoever
  /// overwrites the start of it can still read the entries that follow.
  std::vector<double>& storage() { return values_; }

 private:
  Index place(Index fold, Index candidate) const {
    return (fold * candidates_ + candidate) * width_;
  }

  const Scorer& scorer_;
  Index candidates_;
  /// Each fold's row, or -1 if it scores none. Empty if the sums themselves are kept.
  Codes rows_;
  Index width_;
  std::vector<double> values_;
};

}  // namespace latentcv
