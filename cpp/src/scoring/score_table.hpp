// Scores and standard errors by candidate, from the results of each fold.
#pragma once

#include "plan/repeat.hpp"
#include "scoring/fold_sums.hpp"
#include "scoring/ranking.hpp"

namespace latentcv {

/// The held-out results of some candidates in some folds, and the scores that follow from them.
/// Threads may record different folds at once, and score different candidates after `close`.
class ScoreTable {
 public:
  /// `repeats` must outlive it. `has_single_rows` is as for `FoldSums`.
  ScoreTable(const Scorer& scorer, std::span<const Repeat> repeats, Index candidates,
             bool has_single_rows = false);

  /// The memory that `folds` folds with `rows` test rows in all take per candidate.
  static double bytes(const Scorer& scorer, double folds, double rows);

  Index folds() const { return repeats_.back().end; }
  Index repeats() const { return std::ssize(repeats_); }

  /// Replaces what was recorded before.
  void record(Index fold, Index candidate, const Truth& truth, const Prediction& prediction);
  /// Ends the recording.
  void close();

  /// The first fold in which the candidate failed, or -1. A failed candidate scores NaN.
  Index failed_fold(Index candidate) const;
  Status status(Index fold, Index candidate) const {
    return static_cast<Status>(statuses_[fold * candidates_ + candidate]);
  }

  double fold_score(Index fold, Index candidate) const;
  /// (folds, count): those of the first `count` candidates. They take over the table's memory.
  Array<double> into_fold_scores(Index count, Team& team) &&;
  /// Pooled, or the mean of the finite fold scores.
  double repeat_score(Index repeat, Index candidate, Aggregate aggregate) const;
  /// The mean over the repeats.
  double score(Index candidate, Aggregate aggregate) const;
  /// The standard error of one repeat's score, since repeats reuse the rows. A pooled score's comes
  /// from the jackknife over folds.
  double standard_error(Index candidate, Aggregate aggregate, Team& team) const;

  struct Spread {
    double mean, sd;
    Index count;
  };
  /// The mean and standard deviation of the finite scores of folds first..last-1.
  Spread spread(Index candidate, Index first, Index last) const;

 private:
  class Pool;
  struct Kept {
    Codes rows;
    Matrix values;  ///< One column per candidate.
  };

  Index first_fold(Index repeat) const { return repeat == 0 ? 0 : repeats_[repeat - 1].end; }
  double fold_score(Index fold, Index candidate, FoldSums::Reader& sums) const;
  const Ranking* observed_ranks(Index repeat) const;

  const Scorer& scorer_;
  std::span<const Repeat> repeats_;
  Index candidates_;
  std::vector<std::uint8_t> statuses_;
  std::vector<char> has_rows_;  ///< Whether each fold has any row to score.
  FoldSums sums_;
  std::vector<Kept> kept_;
  /// The ranks of y by repeat and response, which Spearman's correlation shares among candidates.
  std::vector<Ranking> observed_;
};

}  // namespace latentcv
