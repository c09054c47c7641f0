// Nested cross-validation of a PLS classifier, with a permutation test. Each line of the standard
// input is one sample: its class, counted from 0, and then its variables.

#include <algorithm>
#include <iostream>
#include <latentcv/latentcv.hpp>
#include <sstream>

namespace lcv = latentcv;

void classify(const std::vector<double>& x, const lcv::Codes& labels) {
  const lcv::Index rows = std::ssize(labels);
  if (rows == 0 || std::ssize(x) % rows != 0) {
    throw std::invalid_argument("Give one line per sample, all of the same length.");
  }
  lcv::Inputs inputs;
  inputs.x = lcv::Table::row_major(x.data(), rows, std::ssize(x) / rows);
  inputs.labels = labels;
  inputs.classes = std::ranges::max(labels) + 1;
  inputs.strata = labels;
  const lcv::Data data(inputs);

  std::vector<lcv::Model> models(1);
  models[0].counts = {1, 2, 3, 4, 5};
  models[0].method = lcv::Pls{.scaling = lcv::Scaling::autoscale};

  lcv::Options options;
  options.metric.name = "accuracy";
  options.threads = lcv::max_threads();

  const lcv::NestedOutcome result = lcv::nested_cv(data, models, options);
  const lcv::NullScores null = lcv::null_scores(data, models, options, {.count = 99, .total = 99});
  const double p = lcv::p_value(null.scores, result.score, lcv::greater_is_better(options.metric));

  std::cout.precision(17);
  std::cout << "accuracy " << result.score << "\np " << p << "\ncomponents";
  for (lcv::Code chosen : result.curves.chosen) std::cout << ' ' << models[0].counts[chosen];
  std::cout << "\nfolds";
  for (lcv::Code fold : lcv::make_folds(rows, options.outer.count, {}, labels, options.seed)) {
    std::cout << ' ' << fold;
  }
  std::cout << "\nnull";
  for (double score : null.scores) std::cout << ' ' << score;
  std::cout << '\n';
}

int main() {
  std::vector<double> x;
  lcv::Codes labels;
  for (std::string line; std::getline(std::cin, line);) {
    std::istringstream fields(line);
    if (lcv::Code label; fields >> label) labels.push_back(label);
    for (double value; fields >> value;) x.push_back(value);
  }
  try {
    classify(x, labels);
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
