#pragma once

#include "engine/fitter.hpp"
#include "engine/outcome_writer.hpp"

namespace latentcv {

/// The nested loop, for the observed run and for the draws of a permutation test alike.
class Nested {
 public:
  /// `plan` stands for the plan of every draw. `draws` is their number in the whole test.
  Nested(Contest& contest, const Plan& plan, Index draws, bool folds_stay);

  /// The number of draws to pass to `run` at a time, which bounds its memory.
  Index batch() const { return batch_; }

  /// Records the run, which must be of a single draw.
  void observe(NestedOutcome& outcome);

  struct Result {
    double score = kNaN;
    std::string error;  ///< Of a draw that had no usable fit.
  };
  /// In the observed run that error is thrown instead.
  std::vector<Result> run(std::span<const Draw> draws);

 private:
  struct Tally;
  struct Selection;

  void run_selections(std::vector<Selection>& selections);
  void conclude(Selection& selection);
  void test(Selection& selection, Index chosen);
  void keep(const Selection& selection, Index chosen, const Prediction& said);
  double finish(Tally& tally);

  Contest& contest_;
  Workload workload_;
  Index batch_ = 1;
  Index selections_at_once_ = 1;
  std::optional<Fitter> fitter_;
  NestedOutcome* outcome_ = nullptr;
  std::optional<Record> record_;
  std::vector<Index> prediction_starts_;
};

}  // namespace latentcv
