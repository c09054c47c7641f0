#include "scoring/jackknife.hpp"

#include <cmath>

#include "support/buckets.hpp"
#include "support/memory.hpp"

namespace latentcv {

SamplingUnits::SamplingUnits(const OuterPredictions& given) {
  const Index n = given.samples;
  const auto is_per_sample = [&](auto table) { return table.empty() || std::ssize(table) == n; };
  const auto is_sample = [&](Index row) { return row >= 0 && row < n; };
  require(n >= 1 && is_per_sample(given.groups) && is_per_sample(given.weights) &&
              std::ranges::all_of(given.groups, is_sample) &&
              std::ranges::all_of(given.rows, is_sample),
          "The rows, groups or weights do not match the number of samples.");
  const auto& sizes = given.fold_sizes;
  require(!sizes.empty() && sizes.size() == given.fold_repeats.size() &&
              given.fold_repeats[0] == 0 && std::ranges::is_sorted(given.fold_repeats) &&
              given.fold_repeats.back() < std::ssize(sizes) &&
              std::ranges::all_of(sizes, [&](Index size) { return size >= 0 && size <= n; }) &&
              std::reduce(sizes.begin(), sizes.end()) == std::ssize(given.rows),
          "The folds do not match the predictions.");

  of_sample.assign(n, -1);
  for (Index row : given.rows) of_sample[row] = 0;
  Codes of_group(count_codes(given.groups), -1);
  for (Index row = 0; row < n; ++row) {
    if (!given.weights.empty() && given.weights[row] == 0) of_sample[row] = -1;
    if (of_sample[row] < 0) continue;
    ++samples;
    if (given.groups.empty()) {
      of_sample[row] = static_cast<Code>(count++);
    } else {
      Code& unit = of_group[given.groups[row]];
      if (unit < 0) unit = static_cast<Code>(count++);
      of_sample[row] = unit;
    }
  }
}

// Calls `visit` with the fold, the position among the predictions, and the sample.
template <class Visit>
void UnitJackknife::for_each_scored(Index repeat, const Visit& visit) const {
  const auto folds = std::ranges::equal_range(given_.fold_repeats, repeat);
  const Index first = folds.begin() - given_.fold_repeats.begin();
  for (Index fold = first; fold < first + std::ssize(folds); ++fold) {
    for (Index i = starts_[fold], end = starts_[fold + 1]; i < end; ++i) {
      if (const Index row = given_.rows[i]; units.of_sample[row] >= 0) visit(fold, i, row);
    }
  }
}

UnitJackknife::UnitJackknife(const MetricDefinition& metric, const OuterPredictions& given)
    : units(given),
      metric_(metric),
      given_(given),
      responses_(std::max<Index>({given.classes, std::ssize(given.y) / given.samples, 1})),
      starts_(given.fold_sizes.size() + 1) {
  std::partial_sum(given.fold_sizes.begin(), given.fold_sizes.end(), starts_.begin() + 1);
  const auto is_class = [&](Code code) { return code >= 0 && code < given.classes; };
  const bool has_classes = given.classes > 0 && given.y.empty() &&
                           std::ssize(given.labels) == given.samples &&
                           std::ranges::all_of(given.labels, is_class);
  const bool has_y = given.classes == 0 && std::ssize(given.y) == given.samples * responses_;
  const Problem problem = metric.info.problem;
  require(problem == Problem::curves ? given.classes == 0 && given.y.empty()
                                     : (has_classes && problem != Problem::regression) ||
                                           (has_y && problem != Problem::classes),
          "The metric does not suit these responses.");

  const RequiredOutputs& required = metric.required;
  const Index count = std::ssize(given.rows), per_fold = std::ssize(given.fold_sizes) * responses_;
  const auto suits_folds = [&](auto table) {
    return table.empty() || std::ssize(table) == per_fold;
  };
  require(
      (!(required.values || required.errors) || std::ssize(given.values) == count * responses_) &&
          (!required.scores || std::ssize(given.scores) == count * responses_) &&
          (!required.labels || std::ssize(given.predicted) == count) &&
          (!required.errors || std::ssize(given.training_means) == per_fold) &&
          suits_folds(given.score_offsets) && suits_folds(given.error_factors),
      "The predictions that this metric reads are missing, or have the wrong shape.");

  std::vector<bool> is_tested;
  for (Index repeat = 0; repeat < repeats(); ++repeat) {
    is_tested.assign(given.samples, false);
    Index tests = 0, distinct = 0;
    for_each_scored(repeat, [&](Index, Index i, Index row) {
      ++tests;
      distinct += !is_tested[row];
      is_tested[row] = true;
      lacks_labels_ |= required.labels && !is_class(given.predicted[i]);
    });
    require(tests == units.samples && distinct == tests && tests > 0,
            "Each repeat must test every scored sample once.");
  }
}

JackknifeScores UnitJackknife::scores(Index repeat) const {
  if (lacks_labels_) return {kNaN, Vector::Constant(units.count, kNaN)};
  return metric_.info.name == "auroc" ? auroc(repeat) : from_sums(repeat);
}

// Each row is tallied as a fold of its own, by the metric's own definition.
Matrix UnitJackknife::sums_by_unit(Index repeat) const {
  const Index q = responses_;
  const RequiredOutputs required = metric_.required;
  const bool has_y = !given_.y.empty(), has_factors = !given_.error_factors.empty();
  Matrix sums = large_matrix(metric_.fixed + metric_.per_response * q, units.count);
  sums.setZero();
  Vector of_row(sums.rows());
  Truth truth{{0}, {}, Matrix(1, q), {0}};
  Prediction prediction;
  prediction.values.resize(1, q);
  prediction.scores.resize(1, q);
  prediction.labels.resize(1);
  prediction.error_factors.setOnes(q);
  for_each_scored(repeat, [&](Index fold, Index i, Index row) {
    if (given_.classes > 0) truth.labels[0] = given_.labels[row];
    if (required.labels) prediction.labels[0] = given_.predicted[i];
    for (Index k = 0; required.scores && k < q; ++k)
      prediction.scores(k) = given_.scores[i * q + k];
    double error = 0, total = 0;
    for (Index k = 0; (required.values || required.errors) && k < q; ++k) {
      const double observed = truth.y(k) = has_y ? given_.y[row * q + k] : truth.labels[0] == k;
      const double value = prediction.values(k) = given_.values[i * q + k];
      const double factor = has_factors ? given_.error_factors[fold * q + k] : 1;
      prediction.error_factors[k] = factor;
      if (!required.errors) continue;
      error += square(factor * (value - observed));
      total += square(factor * (given_.training_means[fold * q + k] - observed));
    }
    prediction.squared_error = error;
    prediction.squared_total = total;
    double* const of_unit = &sums(0, units.of_sample[row]);
    if (!metric_.merge || units.count == units.samples)
      return metric_.tally(truth, prediction, q, of_unit);
    of_row.setZero();
    metric_.tally(truth, prediction, q, of_row.data());
    metric_.merge(of_row.data(), q, of_unit);
  });
  return sums;
}

JackknifeScores UnitJackknife::from_sums(Index repeat) const {
  const Matrix own = sums_by_unit(repeat);
  return metric_without_units(metric_, responses_, units.count,
                              [&](Index g) { return &own(0, g); });
}

// Two classes are ranked by the difference of their scores, and more each against the rest.
JackknifeScores UnitJackknife::auroc(Index repeat) const {
  const Index q = responses_;
  const auto centred = [&](Index fold, Index i, Index k) {
    const auto offsets = given_.score_offsets;
    return given_.scores[i * q + k] - (offsets.empty() ? 0 : offsets[fold * q + k]);
  };
  Vector values(units.samples);
  std::vector<char> is_positive(units.samples);
  Codes unit_of(units.samples);
  JackknifeScores mean{0, Vector::Zero(units.count)};
  double observed = 0;
  for (Index k = q == 2; k < q; ++k) {
    Index next = 0;
    for_each_scored(repeat, [&](Index fold, Index i, Index row) {
      values[next] = centred(fold, i, k) - (q == 2 ? centred(fold, i, 0) : 0);
      is_positive[next] = given_.labels[row] == k;
      unit_of[next++] = units.of_sample[row];
    });
    if (!values.allFinite()) return {kNaN, Vector::Constant(units.count, kNaN)};
    if (std::ranges::count(is_positive, 1) == 0) continue;
    const JackknifeScores area =
        area_without_units(Ranking(values), is_positive, unit_of, units.count);
    mean.whole += area.whole;
    mean.without += area.without;
    observed += 1;
  }
  return {ratio(mean.whole, observed), mean.without / observed};
}

OuterPredictions outer_predictions(const Inputs& inputs, const NestedOutcome& outcome) {
  OuterPredictions made;
  made.samples = inputs.x.rows;
  made.y = inputs.y;
  made.labels = inputs.labels;
  made.classes = inputs.classes;
  made.groups = inputs.groups;
  made.weights = inputs.weights;
  made.rows = outcome.rows;
  made.values = outcome.values.values;
  made.scores = outcome.scores.values;
  made.predicted = outcome.labels;
  made.training_means = outcome.training_means.values;
  made.score_offsets = outcome.score_offsets.values;
  made.error_factors = outcome.error_factors.values;
  for (std::size_t i = 0; i < outcome.splits.size(); ++i) {
    if (outcome.splits[i].inner >= 0) continue;
    made.fold_sizes.push_back(outcome.n_test[i]);
    made.fold_repeats.push_back(outcome.splits[i].repeat);
  }
  return made;
}

Index count_units(const OuterPredictions& predictions) { return SamplingUnits(predictions).count; }

}  // namespace latentcv
