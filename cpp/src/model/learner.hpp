#pragma once

#include <set>

#include "latentcv/fitted.hpp"
#include "plan/fold.hpp"
#include "scoring/prediction.hpp"

namespace latentcv {

/// One configuration fitted on one fold, reduced to what its test rows need.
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

/// Receives the fits. Threads call it at once for different jobs.
using Sink =
    std::function<void(Index job, Index model, const Fold&, std::shared_ptr<const HeldOut>)>;

/// The size of the whole run, of which a learner sees a batch at a time. Choices that change
/// rounding depend only on this, so that batches, threads and executors never change a bit.
struct Workload {
  const Plan& plan;
  /// For what the learners prepare. No choice may depend on it.
  Team& team;
  Index draws = 1;
  /// Every draw splits the rows of X in the same way.
  bool folds_stay = true;
  /// What the metric reads.
  RequiredOutputs required = {};
  std::string forced_operator = {};
  Index draws_per_batch = 1;
  /// As in every `Job`.
  bool scales_errors = false;
};

/// Fits configurations that share their preprocessing.
class Learner {
 public:
  virtual ~Learner() = default;
  /// Hands every job's fit of each configuration to `sink`. The jobs are in order of draw, then
  /// split. `x` is the dataset's, or a preprocessed table that only these jobs use.
  virtual void run(std::span<const Job> jobs, const Sink& sink, Team& team) = 0;

  /// The names of the operators that have run.
  std::set<std::string> operators;
};

/// Where a learner gets its rows: `folds(job).x_rows` index `x`.
struct Source {
  const Dataset& data;
  const Predictors& x;
  /// If set, it stands for every job: the rows of one preprocessed training set.
  const Fold* only_fold = nullptr;

  Fold fold(const Model& model, const Job& job) const {
    return only_fold ? *only_fold : make_fold(data, model, job);
  }
};

/// Gathers the wanted predictions of a fitted model, for each position among its counts.
struct Collector {
  void add(Index position, const Prediction& prediction);
  /// Room for values or scores of this many columns, which may then be written directly.
  Array<double> room(Index cols) const;

  RequiredOutputs required;
  Index counts, rows;
  Predictions all = {};
};

/// What a family of models gives the engine and the calls on one fitted model.
struct Family {
  /// Learners for the `members` of `models`, which have the same class weights and preprocessing.
  /// Throws std::invalid_argument or TooLargeError, before any fit, if they cannot run.
  /// `source`, `models` and `workload` outlive them.
  std::vector<std::unique_ptr<Learner>> (*learners)(const Source& source,
                                                    std::span<const Model> models,
                                                    std::span<const Index> members,
                                                    const Workload& workload);
  State (*fit)(const Dataset& data, const Model& model, Team& team);
  Matrix (*transform)(const Model& model, const StateView& state, const Table& x, Team& team);

  void (*predict)(const Model& model, const StateView& state, const Table& x,
                  std::span<const double> covariates, Team& team, Collector& out);
};

const Family& family_of(const Model& model);

/// Throws std::invalid_argument at settings that no data could serve.
void check_model(const Model& model, Code classes);

/// One array of a fitted model, checked against `rows` and `cols` unless they are -1.
ConstRowMap state_view(const StateView& state, const std::string& name, Index rows = -1,
                       Index cols = -1);
/// A copy of it.
Matrix state_matrix(const StateView& state, const std::string& name, Index rows = -1,
                    Index cols = -1);

}  // namespace latentcv
