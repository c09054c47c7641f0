#include "plan/fold_summaries.hpp"

namespace latentcv {

Outlines::Outlines(const Dataset& data, const Model& model, const Job& job)
    : data_(data), model_(model), members_(job.labels(), kUnused) {
  const Eigen::ArrayXd by_class = Eigen::ArrayXd::Zero(std::max<Index>(data.classes, 1)),
                       by_response =
                           Eigen::ArrayXd::Zero(data.weights.empty() ? 0 : data.y_matrix().cols());
  trainable_ = {{by_class, by_class}, by_response, by_response};
  add_rows(members_[kTrainOnly - kUnused], *job.draw, 1, trainable_);
  add_rows(members_.range(-kUnused, members_.size()), *job.draw, 1, trainable_);
}

void Outlines::add_rows(Rows rows, const Draw& draw, double sign, Tally& tally) const {
  auto& [counts, weights] = tally.totals;
  if (!data_.has_classes() && data_.weights.empty()) {
    weights = counts += sign * static_cast<double>(rows.size());
    return;
  }
  // Short runs keep the rounding of a long sum small.
  const Index run = std::max<Index>(1024, counts.size()), width = tally.responses.size();
  Eigen::Array2Xd by_class(2, counts.size()), by_response(2, width);
  for (Index first = 0; first < std::ssize(rows); first += run) {
    by_class.setZero();
    by_response.setZero();
    for (Code row : rows.subspan(first, std::min(run, std::ssize(rows) - first))) {
      if (!draw.y_of.empty()) row = draw.y_of[row];
      if (!data_.is_scored(row)) continue;
      by_class.col(data_.has_classes() ? data_.labels[row] : 0) +=
          Eigen::Array2d(1, data_.weights.empty() ? 1 : data_.weights[row]);
      for (Index k = 0; k < width; ++k) {
        const double value = data_.y[row * width + k];
        by_response.col(k) += Eigen::Array2d(value, std::abs(value));
      }
    }
    counts += sign * by_class.row(0).transpose();
    weights += sign * by_class.row(1).transpose();
    tally.responses += sign * by_response.row(0).transpose();
    tally.magnitudes += sign * by_response.row(1).transpose();
  }
}

std::optional<Outlines::Tally> Outlines::training_tally(const Job& job) const {
  Tally kept = trainable_;
  if (job.split->fold >= 0) add_rows(tested(job), *job.draw, -1, kept);
  const bool cancels = (kept.totals.weights < trainable_.totals.weights / 16).any() ||
                       (kept.magnitudes < trainable_.magnitudes / 16).any();
  if (cancels) return {};
  return kept;
}

Eigen::ArrayXd Outlines::class_factors(const Job& job) const {
  const std::optional<Tally> tally = training_tally(job);
  return weight_factors(model_, tally ? tally->totals : weight_totals(data_, job)).of_class;
}

Fold Outlines::fold(const Job& job) const {
  const bool needs_rows =
      model_.scale_y || job.scales_errors || rescores_training(data_, model_, job);
  const std::optional<Tally> tally = needs_rows ? std::nullopt : training_tally(job);
  if (!tally) return make_fold(data_, model_, job);
  const auto& [counts, weights] = tally->totals;
  const auto [of_class, scale] = weight_factors(model_, tally->totals);
  const Eigen::ArrayXd fitted_counts = (of_class > 0).select(counts, 0);
  Fold fold;
  fold.is_outline = true;
  fold.n_train = static_cast<Index>(fitted_counts.sum());
  fold.total = (weights * of_class).sum() * scale;
  fold.weight_scale = scale;
  if (data_.has_classes()) {
    fold.class_totals = weights * of_class * scale;
    for (Index g = 0; g < data_.classes; ++g)
      fold.class_counts.push_back(static_cast<Index>(fitted_counts(g)));
  }
  if (is_weighted(data_, model_))
    fold.plain_mean = (data_.has_classes() ? counts : tally->responses) / counts.sum();
  fold.x_rows.assign(tested(job).begin(), tested(job).end());
  fold.n_test = std::ssize(fold.x_rows);
  join_rows(*job.draw, fold);
  return fold;
}

}  // namespace latentcv
