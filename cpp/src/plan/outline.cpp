#include "plan/outline.hpp"

namespace latentcv {

Outlines::Outlines(const Dataset& data, const Model& model, const Job& job)
    : data_(data), model_(model), members_(job.labels(), kUnused) {
  trainable_ = tally(members_[kTrainOnly - kUnused], *job.draw) +
               tally(members_.range(-kUnused, members_.size()), *job.draw);
}

Outlines::Tally Outlines::tally(Rows rows, const Draw& draw) const {
  Tally total = Tally::Zero(2, std::max<Index>(data_.classes, 1));
  if (!data_.has_classes() && data_.weights.empty())
    return total + static_cast<double>(rows.size());
  const bool by_class = !model_.balance_classes && !model_.class_weights.empty();
  // Short runs keep the rounding of a long sum small.
  const Index run = std::max<Index>(1024, total.cols());
  Tally part = total;
  for (Index first = 0; first < std::ssize(rows); first += run) {
    part.setZero();
    for (Code row : rows.subspan(first, std::min(run, std::ssize(rows) - first))) {
      if (!draw.y_of.empty()) row = draw.y_of[row];
      const Code label = data_.has_classes() ? data_.labels[row] : 0;
      const double weight = (data_.weights.empty() ? 1 : data_.weights[row]) *
                            (by_class ? model_.class_weights[label] : 1);
      part.col(label) += Eigen::Array2d(weight > 0, weight);
    }
    total += part;
  }
  return total;
}

std::optional<Fold> Outlines::totals(const Job& job) const {
  Tally kept = trainable_;
  if (job.split->fold >= 0) kept -= tally(tested(job), *job.draw);
  if ((kept.row(1) < trainable_.row(1) / 16).any() || kept.row(0).sum() == 0) return {};
  Fold fold;
  fold.is_outline = true;
  fold.n_train = static_cast<Index>(kept.row(0).sum());
  fold.total = kept.row(1).sum();
  if (!data_.has_classes()) return fold;
  fold.class_totals = kept.row(1);
  for (double count : kept.row(0)) fold.class_counts.push_back(static_cast<Index>(count));
  return fold;
}

std::vector<double> Outlines::balancing(const Job& job) const {
  const std::optional<Fold> fold = totals(job);
  return balancing_factors(fold ? *fold : make_fold(data_, Model(), job));
}

Fold Outlines::fold(const Job& job) const {
  std::optional<Fold> fold = totals(job);
  if (!fold || (job.scores_training && is_weighted(data_, model_)))
    return make_fold(data_, model_, job);
  if (model_.balance_classes) {
    const std::vector<double> factors = balancing_factors(*fold);
    fold->class_totals.array() *= ConstVectorMap(factors.data(), data_.classes).array();
  }
  fold->x_rows.assign(tested(job).begin(), tested(job).end());
  fold->n_test = std::ssize(fold->x_rows);
  join_rows(*job.draw, *fold);
  return std::move(*fold);
}

}  // namespace latentcv
