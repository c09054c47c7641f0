#pragma once

#include "plan/plan.hpp"

namespace latentcv {

/// One split of one draw: the unit of fitting.
struct Job {
  const Draw* draw;
  const Split* split;
  /// Whether its score on its own training rows will be asked for.
  bool scores_training = false;

  Rows labels() const { return draw->plan->partitions[split->partition]; }
  bool shares_partition(const Job& other) const {
    return draw == other.draw && split->partition == other.split->partition;
  }
};

/// The rows of a job: first those that train, then those tested, then any others to be scored.
struct Fold {
  Codes x_rows;
  Codes y_rows;
  Index n_train = 0;  ///< Rows with positive weight.
  Index n_test = 0;
  Vector weights;  ///< Of the training rows; empty if all are 1.
  double total = 0;
  Vector class_totals;
  std::vector<Index> class_counts;
  /// An outline has the totals of its training rows, but neither lists them nor their weights.
  bool is_outline = false;

  Index size() const { return std::ssize(x_rows); }
  Index n_listed() const { return is_outline ? 0 : n_train; }
  Index n_scored() const { return size() - n_listed(); }
  Rows x_train() const { return Rows(x_rows).first(n_listed()); }
  Rows y_train() const { return Rows(y_rows).first(n_listed()); }
  Rows x_scored() const { return Rows(x_rows).subspan(n_listed()); }
  Rows y_scored() const { return Rows(y_rows).subspan(n_listed()); }
  double weight(Index i) const { return weights.size() ? weights[i] : 1; }
};

/// Turns `x_rows`, which are rows of the plan, into those of X and y that the draw joins to them.
void join_rows(const Draw& draw, Fold& fold);

/// For each class, the factor that gives all those present the same weight and keeps the total.
std::vector<double> balancing_factors(const Fold& fold);

/// Whether the model gives any row a weight other than 1.
bool is_weighted(const Dataset& data, const Model& model);

/// Applies the user's weights and the model's class weights. A weighted fit says nothing about
/// unweighted training error, so if the job needs that, its training rows follow the test rows.
/// Throws std::invalid_argument if no training row has any weight.
Fold make_fold(const Dataset& data, const Model& model, const Job& job);

}  // namespace latentcv
