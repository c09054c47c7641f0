// The splits of a run, and the draws of a permutation test.
#pragma once

#include <memory>

#include "data/dataset.hpp"
#include "latentcv/validation.hpp"
#include "plan/repeat.hpp"

namespace latentcv {

constexpr bool trains(Code label, Code fold) {
  return (label >= 0 && label != fold) || label == kTrainOnly;
}

/// Every split of one run.
struct Plan {
  std::vector<Codes> partitions;
  std::vector<Split> splits;
  /// Where each outer split stands in `splits`, with their number at the end.
  std::vector<Index> outer_starts;
  std::vector<Repeat> outer_repeats = {{1}};
  /// The repeats of each outer split's inner loop, if there is one.
  std::vector<std::vector<Repeat>> inner_repeats = {};
  /// Within a repeat, a row has the same inner fold in every outer training set.
  bool shares_inner_labels = false;

  Index outer_count() const { return std::ssize(outer_starts) - 1; }
  Index repeats() const { return std::ssize(outer_repeats); }
};

/// `responses` holds the row of y that each row carries, or is empty if each has its own.
/// Throws std::invalid_argument if a split has no test rows or no training rows.
Plan make_plan(const Dataset& data, const Options& options, bool nested, Team& team,
               Rows responses = {});

/// One split, which trains on every row.
Plan whole_plan(Index rows);

/// The rows of a plan, each joined to a row of X and a row of y. An empty list is the identity.
/// Weights, additional responses, covariates and strata go with y.
struct Draw {
  std::shared_ptr<const Plan> plan;
  Codes x_of = {};
  Codes y_of = {};
};

/// Makes the draws of a permutation test.
class PermutationSampler {
 public:
  PermutationSampler(const Dataset& data, const Options& options, bool nested, const Draws& draws,
                     Team& team);

  /// Depends only on the seed and `index`. Threads may share this unless a splitter is called.
  Draw draw(Index index) const;
  const Plan& plan() const { return *plan_; }
  /// Whether every draw splits the rows of X in the same way.
  bool folds_stay() const { return !moves_x_ && !rebuilds_; }
  bool rebuilds_folds() const { return rebuilds_; }
  bool calls_splitter() const;

 private:
  const Dataset& data_;
  const Options& options_;
  bool nested_;
  Draws draws_;
  Team& team_;
  std::shared_ptr<const Plan> plan_;
  bool moves_x_ = false;
  bool rebuilds_ = false;
};

}  // namespace latentcv
