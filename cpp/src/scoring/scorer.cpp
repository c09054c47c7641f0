#include "scoring/scorer.hpp"

namespace latentcv {

Scorer::Scorer(const Metric& metric, Aggregate aggregate, ConstRowMap y, Rows labels, Code classes)
    : metric(metric),
      aggregate(aggregate),
      definition(metric.function ? nullptr : &metric_named(metric.name)),
      y(y),
      labels(labels),
      responses(std::max<Index>({classes, y.cols(), 1})),
      greater_is_better(latentcv::greater_is_better(metric)) {
  const Problem task = classes > 0    ? Problem::classes
                       : y.cols() > 0 ? Problem::regression
                                      : Problem::curves;
  const bool suits = !definition
                         ? task != Problem::curves
                         : definition->task == task ||
                               (definition->task == Problem::either && task != Problem::curves);
  if (!suits || (is("auroc") && classes != 2)) {
    throw std::invalid_argument("The metric '" + metric.name + "' does not suit this response.");
  }
  if (definition) {
    wants = definition->wants;
  } else {
    (task == Problem::regression ? wants.values
     : metric.uses_scores        ? wants.scores
                                 : wants.labels) = true;
  }
  origin = y.size() ? typical_row(Table::row_major(y.data(), y.rows(), y.cols()), {0, y.rows()})
                    : Vector::Zero(responses);
}

Index Scorer::sums() const {
  return definition ? definition->fixed + definition->per_response * responses : 0;
}

Index Scorer::kept_per_row() const {
  return sums() > 0 ? 0 : wants.labels || is("auroc") ? 1 : responses;
}

Truth Scorer::truth(Rows rows) const {
  Truth truth{Codes(rows.begin(), rows.end()), {}, {}};
  if (!labels.empty()) {
    truth.labels.resize(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) truth.labels[i] = labels[rows[i]];
  } else if (wants.values) {
    truth.y.resize(std::ssize(rows), y.cols());
    for (Index i = 0; i < std::ssize(rows); ++i) truth.y.row(i) = y.row(rows[i]);
  }
  return truth;
}

std::optional<double> Scorer::chance(Rows rows) const {
  if (!definition || !definition->chance) return {};
  Vector counts = Vector::Zero(responses);
  for (Code label : truth(rows).labels) counts[label] += 1;
  return definition->chance(counts / static_cast<double>(rows.size()));
}

}  // namespace latentcv
