// What the fold loops ask of a model family: to fit a batch of training sets, and to predict their
// test rows.
#pragma once

#include "plan/fold.hpp"
#include "scoring/prediction.hpp"

namespace latentcv {

/// One model fitted on one fold, reduced to what its test rows need.
class HeldOut {
 public:
  using Visitor = std::function<void(Index position, const Prediction&)>;

  virtual ~HeldOut() = default;
  /// Predicts with each of the ascending `counts`. A count of 0 is the baseline. Class scores are
  /// the predicted 0/1 columns or probabilities, which have one scale in every fold.
  virtual void visit(std::span<const Index> counts, const RequiredOutputs& required,
                     const Visitor& visitor) const = 0;
  /// The unweighted training mean of each response or class indicator.
  virtual Vector training_mean() const = 0;
};

/// Receives the fit of one model on one job. Threads call it at once for different jobs.
using Sink =
    std::function<void(Index job, Index model, const Fold&, std::shared_ptr<const HeldOut>)>;

/// The size of the whole run, of which a learner sees a batch at a time. Choices that change
/// rounding depend only on this, so that batches, threads and executors never change a bit.
struct Workload {
  const Plan& plan;
  /// The threads for whatever the learners prepare. No choice may depend on their number.
  Team& team;
  Index draws = 1;
  /// Whether every draw splits the rows of X in the same way.
  bool folds_stay = true;
  /// The outputs that the metric reads.
  RequiredOutputs required = {};
  std::optional<OperatorKind> forced_operator = {};
  Index draws_per_batch = 1;
  /// Whether each response's errors are measured in its training standard deviation.
  bool scales_errors = false;
};

/// Fits models that have the same preprocessing and class weights.
class Learner {
 public:
  virtual ~Learner() = default;
  /// Hands every job's fit of each model to `sink`, and adds the jobs to `finished`. They are in
  /// order of draw, then split.
  virtual void run(std::span<const Job> jobs, const Sink& sink, FinishedFits& finished,
                   Team& team) = 0;
};

/// The data that a learner reads: the dataset's own X, or one preprocessed training set.
struct Source {
  const Dataset& data;
  const Predictors& x;
  /// If set, `x` holds just the preprocessed rows of this fold, which serves for every job.
  const Fold* only_fold = nullptr;

  /// The job's rows. Its `x_rows` index `x`.
  Fold fold(const ClassWeights& class_weights, const Job& job) const {
    return only_fold ? *only_fold : make_fold(data, class_weights, job);
  }
};

/// Splits `members` into groups, in order of appearance. `same(a, b)` is an equivalence.
template <class Same>
std::vector<std::vector<Index>> group_models(std::span<const Index> members, const Same& same) {
  std::vector<std::vector<Index>> groups;
  for (Index member : members) {
    const auto group =
        std::ranges::find_if(groups, [&](const auto& known) { return same(known[0], member); });
    (group == groups.end() ? groups.emplace_back() : *group).push_back(member);
  }
  return groups;
}

}  // namespace latentcv
