#include "scoring/metrics.hpp"

#include <algorithm>
#include <cmath>

namespace latentcv {
namespace {

double error_factor(const Prediction& prediction, Index response) {
  return prediction.error_factors.size() ? prediction.error_factors[response] : 1;
}

void tally_rmse(const Truth& truth, const Prediction& prediction, Index responses, double* sums) {
  sums[0] += prediction.squared_error;
  sums[1] += static_cast<double>(std::ssize(truth.rows) * responses);
}

void tally_q2(const Truth&, const Prediction& prediction, Index, double* sums) {
  sums[0] += prediction.squared_error;
  sums[1] += prediction.squared_total;
}

void tally_r2(const Truth&, const Prediction& prediction, Index, double* sums) {
  if (!std::isfinite(prediction.r2y)) return;
  sums[0] += prediction.r2y;
  sums[1] += 1;
}

void tally_mae(const Truth& truth, const Prediction& prediction, Index, double* sums) {
  for (Index k = 0; k < truth.y.cols(); ++k)
    sums[0] +=
        error_factor(prediction, k) * (prediction.values.col(k) - truth.y.col(k)).cwiseAbs().sum();
  sums[1] += static_cast<double>(truth.y.size());
}

void tally_mape(const Truth& truth, const Prediction& prediction, Index, double* sums) {
  for (Index i = 0; i < truth.y.size(); ++i) {
    if (std::abs(truth.y(i)) <= kEpsilon) continue;
    sums[0] += 100 * std::abs((prediction.values(i) - truth.y(i)) / truth.y(i));
    sums[1] += 1;
  }
}

void tally_curves(const Truth&, const Prediction& prediction, Index, double* sums) {
  sums[0] += prediction.values.sum();
  sums[1] += static_cast<double>(prediction.values.size());
}

// The count, then for each response: the means of y, the prediction and the scaled error; their
// sums of squares about those means; the same for y times the prediction; and the squared error.
// Each fold has its own means, so that a wild one costs the others no digits.
enum Moment { kY, kFit, kError, kYY, kFitFit, kErrorError, kYFit, kSquaredError, kMoments };

void tally_moments(const Truth& truth, const Prediction& prediction, Index, double* sums) {
  const auto count = *sums++ = static_cast<double>(truth.y.rows());
  for (Index k = 0; count > 0 && k < truth.y.cols(); ++k, sums += kMoments) {
    const double *const y = truth.y.col(k).data(), *const fit = prediction.values.col(k).data();
    const double factor = error_factor(prediction, k);
    using Sums = Eigen::Array<double, kMoments, 1>;
    Sums total = Sums::Zero();
    for (Index i = 0; i < truth.y.rows(); ++i) {
      const double a = y[i] - y[0], b = fit[i] - fit[0], error = factor * (b - a);
      total += Sums{a, b, error, a * a, b * b, error * error, a * b, square(fit[i] - y[i])};
    }
    const Eigen::Array3d means = total.head<3>() / count;
    total.segment<3>(kYY) -= total.head<3>() * means;
    total[kYFit] -= total[kY] * means[kFit];
    total.head<3>() = means + Eigen::Array3d(y[0], fit[0], factor * (fit[0] - y[0]));
    Sums::Map(sums) = total;
  }
}

// Chan, Golub and LeVeque (1979).
void merge_moments(const double* other, Index responses, double* sums) {
  const double before = *sums, added = *other++, count = *sums++ = before + added;
  for (Index k = 0; added > 0 && k < responses; ++k, sums += kMoments, other += kMoments) {
    const double share = added / count, weight = before * share;
    // Scalars, as the next merge would wait for the stores of overlapping packets.
    double steps[3];
    for (int i = 0; i < 3; ++i) {
      steps[i] = other[i] - sums[i];
      sums[i] += share * steps[i];
      sums[kYY + i] += other[kYY + i] + weight * square(steps[i]);
    }
    sums[kYFit] += other[kYFit] + weight * steps[kY] * steps[kFit];
    sums[kSquaredError] += other[kSquaredError];
  }
}

// The sum of squares about the mean. What is left of a constant after rounding counts as zero.
double spread(double count, double mean, double squares) {
  return squares > count * square(16 * kEpsilon * mean) ? squares : 0;
}

template <double (*Each)(double count, const double* sums)>
double mean_over_responses(const double* sums, Index responses) {
  double total = 0;
  for (Index k = 0; k < responses; ++k) total += Each(sums[0], sums + 1 + k * kMoments);
  return total / static_cast<double>(responses);
}

double rpd(double n, const double* s) {
  return std::sqrt(ratio(ratio(spread(n, s[kY], s[kYY]), n - 1), s[kSquaredError] / n));
}

double pearson(double n, const double* s) {
  const double scale =
      std::sqrt(spread(n, s[kY], s[kYY])) * std::sqrt(spread(n, s[kFit], s[kFitFit]));
  return std::clamp(ratio(s[kYFit], scale), -1.0, 1.0);
}

double bias(double n, const double* s) { return n > 0 ? s[kError] : kNaN; }
double sep(double n, const double* s) {
  return std::sqrt(ratio(spread(n, s[kError], s[kErrorError]), n - 1));
}

void tally_hits(const Truth& truth, const Prediction& prediction, Index, double* sums) {
  Index hits = 0;
  for (std::size_t i = 0; i < truth.labels.size(); ++i)
    hits += truth.labels[i] == prediction.labels[i];
  sums[0] += static_cast<double>(hits);
  sums[1] += static_cast<double>(truth.labels.size());
}

// For each class, these counts.
enum Count { kObserved, kPredicted, kHits, kCounts };

void tally_classes(const Truth& truth, const Prediction& prediction, Index, double* sums) {
  for (std::size_t i = 0; i < truth.labels.size(); ++i) {
    sums[truth.labels[i] * kCounts + kObserved] += 1;
    sums[prediction.labels[i] * kCounts + kPredicted] += 1;
    sums[truth.labels[i] * kCounts + kHits] += truth.labels[i] == prediction.labels[i];
  }
}

auto counts_of(const double* sums, Index classes) {
  return Eigen::Map<const Eigen::Array<double, kCounts, Eigen::Dynamic>>(sums, kCounts, classes);
}

template <double (*Each)(const double* counts)>
double mean_over_classes(const double* sums, Index classes) {
  double total = 0, observed = 0;
  for (const double* counts = sums; counts < sums + classes * kCounts; counts += kCounts) {
    if (counts[kObserved] == 0) continue;
    total += Each(counts);
    observed += 1;
  }
  return ratio(total, observed);
}

double recall(const double* c) { return c[kHits] / c[kObserved]; }
double precision(const double* c) { return c[kPredicted] > 0 ? c[kHits] / c[kPredicted] : 0; }
double f1(const double* c) { return 2 * c[kHits] / (c[kObserved] + c[kPredicted]); }

double lift(const double* sums, Index classes) {
  const auto counts = counts_of(sums, classes);
  return ratio(counts.row(kHits).sum(), counts.row(kObserved).maxCoeff());
}

double kappa(const double* sums, Index classes) {
  const auto counts = counts_of(sums, classes);
  const double n = counts.row(kObserved).sum();
  const double by_chance = (counts.row(kObserved) * counts.row(kPredicted)).sum();
  return ratio(n * counts.row(kHits).sum() - by_chance, n * n - by_chance);
}

template <double (*Loss)(const Matrix& probabilities, Index row, Code label)>
void tally_loss(const Truth& truth, const Prediction& prediction, Index, double* sums) {
  for (Index i = 0; i < prediction.scores.rows(); ++i)
    sums[0] += Loss(prediction.scores, i, truth.labels[i]);
  sums[1] += static_cast<double>(prediction.scores.rows());
}

double log_loss(const Matrix& probabilities, Index row, Code label) {
  return -std::log(std::clamp(probabilities(row, label), kEpsilon, 1 - kEpsilon));
}

// Half the sum over the classes, which for two is the squared error of either.
double brier(const Matrix& probabilities, Index row, Code label) {
  if (probabilities.cols() == 2) return square(1 - probabilities(row, label));
  double total = 0;
  for (Index g = 0; g < probabilities.cols(); ++g)
    total += square(probabilities(row, g) - (g == label));
  return total / 2;
}

double quotient(const double* sums, Index) { return ratio(sums[0], sums[1]); }
double root(const double* sums, Index) { return std::sqrt(ratio(std::max(0.0, sums[0]), sums[1])); }
double explained(const double* sums, Index) { return 1 - ratio(sums[0], sums[1]); }

double zero(const Vector&) { return 0; }
double half(const Vector&) { return 0.5; }
double one(const Vector&) { return 1; }
double commonest(const Vector& shares) { return shares.maxCoeff(); }
double one_class(const Vector& shares) {
  return 1 / static_cast<double>((shares.array() > 0).count());
}

// The parts of a `Prediction` that a metric reads. kErrors gives only its two sums of squares.
constexpr RequiredOutputs kValues{.values = true}, kScores{.scores = true}, kLabels{.labels = true},
    kErrors{.errors = true}, kTraining{.training = true}, kGaps{.values = true, .gaps = true};
using enum Problem;
// Short names for `MetricInfo::Trait`, in latentcv/scoring.hpp.
constexpr unsigned kLow = 0, kHigh = MetricInfo::greater_is_better,
                   kReport = MetricInfo::report_only, kPools = MetricInfo::pools_responses,
                   kSpread = MetricInfo::needs_spread, kProbability = MetricInfo::probabilities,
                   kCorrelation = kHigh | kSpread | MetricInfo::leave_one_out_bias;

// clang-format off
constexpr MetricDefinition kMetrics[] = {
  // {name, problem, traits}, outputs, fixed sums, sums per response, tally, score, chance, merge
  {{"rmse", regression, kLow | kPools}, kErrors, 2, 0, tally_rmse, root},
  {{"mae", regression, kLow | kPools}, kValues, 2, 0, tally_mae, quotient},
  {{"mape", regression, kLow}, kValues, 2, 0, tally_mape, quotient},
  {{"rpd", regression, kHigh | kSpread}, kValues, 1, kMoments, tally_moments, mean_over_responses<rpd>, nullptr, merge_moments},
  {{"pearson_r", regression, kCorrelation}, kValues, 1, kMoments, tally_moments, mean_over_responses<pearson>, zero, merge_moments},
  {{"spearman_r", regression, kCorrelation}, kValues, 0, 0, nullptr, nullptr, zero},
  {{"accuracy", classes, kHigh}, kLabels, 2, 0, tally_hits, quotient, commonest},
  {{"balanced_accuracy", classes, kHigh}, kLabels, 0, kCounts, tally_classes, mean_over_classes<recall>, one_class},
  {{"lift_accuracy", classes, kHigh}, kLabels, 0, kCounts, tally_classes, lift, one},
  {{"macro_precision", classes, kHigh}, kLabels, 0, kCounts, tally_classes, mean_over_classes<precision>, one_class},
  {{"macro_recall", classes, kHigh}, kLabels, 0, kCounts, tally_classes, mean_over_classes<recall>, one_class},
  {{"macro_f1", classes, kHigh}, kLabels, 0, kCounts, tally_classes, mean_over_classes<f1>, one_class},
  {{"kappa", classes, kHigh | kSpread}, kLabels, 0, kCounts, tally_classes, kappa, zero},
  {{"auroc", classes, kHigh | kSpread}, kScores, 0, 0, nullptr, nullptr, half},
  {{"q2y", either, kHigh | kPools}, kErrors, 2, 0, tally_q2, explained},
  {{"r2y", either, kHigh | kPools}, kTraining, 2, 0, tally_r2, quotient},
  {{"log_loss", classes, kLow | kProbability}, kScores, 2, 0, tally_loss<log_loss>, quotient},
  {{"brier", classes, kLow | kProbability}, kScores, 2, 0, tally_loss<brier>, quotient},
  {{"bias", regression, kReport | kPools}, kValues, 1, kMoments, tally_moments, mean_over_responses<bias>, nullptr, merge_moments},
  {{"sep", regression, kReport | kPools}, kValues, 1, kMoments, tally_moments, mean_over_responses<sep>, nullptr, merge_moments},
  {{"mre", regression, kReport}, kValues},
  {{"gap_rmse", curves, kLow}, kGaps, 2, 0, tally_curves, quotient},
  {{"integrated_rmse", curves, kLow}, kValues, 2, 0, tally_curves, quotient},
};
// clang-format on

// A metric that is not a function of sums needs its own branch in `ScoreTable::Pool`.
constexpr bool is_complete(const MetricDefinition& metric) {
  const std::string_view name = metric.info.name;
  if (name == "auroc" || name == "spearman_r" || name == "mre") return true;
  return metric.fixed + metric.per_response > 0;
}
static_assert(std::ranges::all_of(kMetrics, is_complete));

}  // namespace

const MetricDefinition& metric_named(std::string_view name) {
  for (const MetricDefinition& metric : kMetrics) {
    if (metric.info.name == name) return metric;
  }
  throw std::invalid_argument("There is no metric named '" + std::string(name) + "'.");
}

bool greater_is_better(const Metric& metric) {
  return metric.function ? metric.greater_is_better
                         : metric_named(metric.name).info.has(MetricInfo::greater_is_better);
}

std::vector<MetricInfo> built_in_metrics() {
  std::vector<MetricInfo> all;
  for (const MetricDefinition& metric : kMetrics) all.push_back(metric.info);
  return all;
}

Array<double> class_rates(Rows labels, Rows predicted, Code classes) {
  const auto is_class = [&](Code code) { return code >= 0 && code < classes; };
  require(classes > 0 && labels.size() == predicted.size() &&
              std::ranges::all_of(labels, is_class) && std::ranges::all_of(predicted, is_class),
          "Give one observed and one predicted class code per row.");
  Truth truth;
  Prediction prediction;
  truth.labels.assign(labels.begin(), labels.end());
  prediction.labels.assign(predicted.begin(), predicted.end());
  Array<double> counts({classes, kCounts}), rates({classes, 3});
  tally_classes(truth, prediction, classes, counts[0]);
  for (Code g = 0; g < classes; ++g) {
    const double *const c = counts[g], others = static_cast<double>(labels.size()) - c[kObserved];
    rates[g][0] = ratio(c[kHits], c[kObserved]);
    rates[g][1] = ratio(others - (c[kPredicted] - c[kHits]), others);
    rates[g][2] = ratio(c[kHits], c[kPredicted]);
  }
  return rates;
}

double median_of(std::vector<double> values) {
  std::erase_if(values, [](double value) { return !std::isfinite(value); });
  if (values.empty()) return kNaN;
  const auto upper = values.begin() + std::ssize(values) / 2;
  std::ranges::nth_element(values, upper);
  return values.size() % 2 ? *upper
                           : std::midpoint(*std::max_element(values.begin(), upper), *upper);
}

double p_value(std::span<const double> null, double observed, bool upper) {
  double completed = 0, reached = 0;
  for (double score : null) {
    if (!std::isfinite(score)) continue;
    const double slack = std::sqrt(kEpsilon) * std::max(std::abs(score), std::abs(observed));
    completed += 1;
    reached += upper ? score >= observed - slack : score <= observed + slack;
  }
  return completed > 0 && std::isfinite(observed) ? (1 + reached) / (1 + completed) : kNaN;
}

}  // namespace latentcv
