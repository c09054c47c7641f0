// The learners of all the models that read one table.
#pragma once

#include "model/learner.hpp"
#include "plan/training_set.hpp"

namespace latentcv {

/// One model's fit on one split. The twin split may share `held_out`.
struct SplitFit {
  std::shared_ptr<const HeldOut> held_out;
  TestRange tested = {};

  void visit(std::span<const Index> counts, const RequiredOutputs& required,
             const HeldOut::Visitor& visitor) const {
    held_out->visit(tested, counts, required, visitor);
  }
  /// The rows of y that the split tests.
  Rows rows(const Fold& fold) const { return fold.y_scored().subspan(tested.first, tested.count); }
};

/// Receives the fit of one model on one job of a batch. Threads call it at once for different jobs.
using SplitSink = std::function<void(Index job, Index model, const Fold&, SplitFit)>;

class TableLearners {
 public:
  /// Each of `groups` holds models of one family with equal class weights. Throws, before any fit,
  /// if one cannot run.
  TableLearners(Source source, std::span<const Model> models,
                std::span<const std::vector<Index>> groups, const Workload& workload);
  TableLearners(const TableLearners&) = delete;

  /// `merged` and `apart` are the same work, with twins as one job and as two.
  FinishedFits run(const JobList& merged, const JobList& apart, const SplitSink& sink, Team& team);
  /// For jobs among which there are no twins.
  FinishedFits run(std::span<const Job> jobs, const SplitSink& sink, Team& team);
  /// As that of `Learner`, with the table's forms.
  std::optional<double> summary_bytes() const;

 private:
  const Source source_;
  std::vector<std::unique_ptr<Learner>> learners_;
};

}  // namespace latentcv
