// The rows of the table of metrics.

#include <cmath>

#include "check.hpp"
#include "scoring/metrics.hpp"

namespace latentcv::tests {
namespace {

TEST(each_metric_keeps_to_the_sums_and_outputs_that_it_declares) {
  const Matrix y = Matrix::Identity(2, 2).array() + 1;
  const Truth truth{{0, 1}, {}, y, {0, 1}};
  for (const MetricInfo& info : built_in_metrics()) {
    const MetricDefinition& metric = metric_named(info.name);
    const Index count = metric.fixed + 2 * metric.per_response;
    if (count == 0) continue;
    CHECK(metric.tally && metric.score);
    const RequiredOutputs& required = metric.required;
    Prediction prediction;
    prediction.values = required.values ? Matrix(y * 1.5) : Matrix::Constant(2, 2, kNaN);
    prediction.scores = required.scores ? Matrix(y / 3) : Matrix::Constant(2, 2, kNaN);
    prediction.labels = {0, 1};
    prediction.squared_error = prediction.squared_total = required.errors ? 1 : kNaN;
    prediction.r2y = required.training ? 1 : kNaN;
    Vector sums = Vector::Zero(count + 100);
    metric.tally(truth, prediction, 2, sums.data());
    CHECK(sums.tail(100).isZero(0) && std::isfinite(metric.score(sums.data(), 2)));
  }
}

}  // namespace
}  // namespace latentcv::tests
