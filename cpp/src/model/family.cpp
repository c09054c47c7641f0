#include "model/family.hpp"

namespace latentcv {

Array<double> Collector::room(Index cols) const {
  require_memory(8.0 * counts * rows * cols, "These predictions", "Predict fewer rows at a time.");
  return large_array({counts, rows, cols});
}

void Collector::add(Index position, const Prediction& prediction) {
  const auto keep = [&](Array<double>& kept, const Matrix& numbers) {
    if (position == 0) kept = room(numbers.cols());
    Eigen::Map<RowMatrix>(kept[position], numbers.rows(), numbers.cols()) = numbers;
  };
  if (required.values) keep(all.values, prediction.values);
  if (required.scores) keep(all.scores, prediction.scores);
  if (!required.labels) return;
  if (position == 0) all.labels = large_array<Code>({counts, std::ssize(prediction.labels)});
  std::ranges::copy(prediction.labels, all.labels[position]);
}

}  // namespace latentcv
