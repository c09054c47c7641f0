// The public headers, used as an embedder would.

#include <algorithm>
#include <cmath>
#include <latentcv/latentcv.hpp>

#include "check.hpp"
#include "support/random.hpp"

namespace latentcv::tests {
namespace {

// Uniform columns, and a response that is exactly 3 plus the sum of the first two.
struct Problem {
  Problem(Index n, Index p) : rows(n), cols(p), x(n * p), y(n) {
    Random random(1);
    for (double& value : x) value = random.uniform();
    for (Index i = 0; i < n; ++i) y[i] = 3 + x[i * p] + x[i * p + 1];
  }

  Inputs inputs() const {
    Inputs given;
    given.x = Table::row_major(x.data(), rows, cols);
    given.y = y;
    return given;
  }

  Index rows, cols;
  std::vector<double> x, y;
};

std::vector<Model> one_model(std::vector<Index> counts, Method method = Pls()) {
  std::vector<Model> models(1);
  models[0].counts = std::move(counts);
  models[0].method = method;
  return models;
}

double distance(std::span<const double> a, std::span<const double> b) {
  CHECK(a.size() == b.size() && !a.empty());
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += std::abs(a[i] - b[i]);
  return sum;
}

TEST(folds_keep_groups_whole_and_spread_strata) {
  Codes groups, strata;
  for (Code row = 0; row < 60; ++row) {
    groups.push_back(row / 3);
    strata.push_back(row < 15);
  }
  const Codes folds = make_folds(60, 5, groups, strata, 0);
  for (Code row = 0; row < 60; ++row) CHECK(folds[row] == folds[row / 3 * 3]);
  for (Code fold = 0; fold < 5; ++fold) {
    CHECK(std::ranges::count(folds, fold) == 12);
    CHECK(std::count(folds.begin(), folds.begin() + 15, fold) == 3);
  }
  CHECK(folds != make_folds(60, 5, groups, strata, 1));
}

TEST(folds_are_the_same_on_every_platform) {
  CHECK(make_folds(12, 3, {}, {}, 2024) == Codes{0, 1, 2, 1, 1, 2, 1, 0, 2, 0, 2, 0});
}

TEST(made_folds_are_those_of_a_run) {
  const Problem problem(23, 4);
  Options options;
  options.seed = 9;
  const FlatOutcome outcome = cross_validate(Data(problem.inputs()), one_model({1}), options);
  CHECK(outcome.partitions.values == make_folds(23, 5, {}, {}, 9));
}

TEST(all_components_recover_an_exact_linear_response) {
  const Problem problem(30, 4);
  for (const Method& method : std::vector<Method>{Pls(), Pls{Pls::nipals}, Ncpls(), Fpca()}) {
    const Model model = one_model({4}, method)[0];
    const State state = fit(Data(problem.inputs()), model);
    CHECK(distance(predict(model, view(state), problem.inputs().x).values.values, problem.y) <
          1e-9);
  }
}

TEST(every_operator_for_centred_data_equals_a_fit_to_the_training_rows) {
  const Problem whole(30, 12);
  Problem training = whole;
  training.rows = 24;
  training.y.resize(24);
  const std::vector<Model> models = one_model({3});
  const State state = fit(Data(training.inputs()), models[0]);
  const Predictions expected =
      predict(models[0], view(state), Table::row_major(&whole.x[24 * 12], 6, 12));

  Options options;
  options.outer.splitter = [](auto...) {
    Codes labels(24, kTrainOnly);
    labels.resize(30, 0);
    return std::vector<Codes>{labels};
  };
  using enum OperatorKind;
  for (const OperatorKind kind : {raw, factor, gram, fold, basis, moments}) {
    options.forced_operator = kind;
    const NestedOutcome outcome = nested_cv(Data(whole.inputs()), models, options);
    CHECK(outcome.operators == FinishedFits{{kind, 1}});
    CHECK(distance(outcome.values.values, expected.values.values) < 1e-9);
  }
}

TEST(a_real_signal_beats_every_draw_whatever_the_threads_and_blocks) {
  const Problem problem(40, 6);
  const Data data(problem.inputs());
  const std::vector<Model> models = one_model({1, 2, 3});
  Options options;
  const double score = nested_cv(data, models, options).score;
  const NullScores all = null_scores(data, models, options, {Scheme::rows, 0, 19, 19});
  CHECK(p_value(all.scores, score, greater_is_better(options.metric)) == 1.0 / 20);

  options.threads = 3;
  const NullScores last = null_scores(data, models, options, {Scheme::rows, 12, 7, 19});
  CHECK(std::ranges::equal(last.scores, std::span(all.scores).last(7)));
}

TEST(models_that_differ_in_any_option_score_as_they_do_alone) {
  const Problem problem(30, 12);
  Inputs inputs = problem.inputs();
  inputs.shape = {4, 3};
  const Data data(inputs);
  const std::vector<Method> methods{Pls(),
                                    Pls{Pls::nipals},
                                    Pls{.scaling = Scaling::pareto},
                                    Opls{1},
                                    Opls{2},
                                    KernelPls(),
                                    KernelPls{.direct = true},
                                    KernelPls{{.gamma = 0.1}},
                                    KernelPls{{Kernel::poly}},
                                    KernelPls{{.kind = Kernel::poly, .degree = 2}},
                                    Ncpls(),
                                    Ncpls{.multilinear = false},
                                    Ncpls{.orthogonalize_modes = true},
                                    Ncpls{.center_y = false},
                                    Fpca(),
                                    Fpca{{0, 1, 2, 9}},
                                    Fpca{.scale_channels = true}};
  std::vector<Model> models;
  std::vector<double> alone;
  for (const Method& method : methods) {
    models.push_back({method, {2}});
    alone.push_back(cross_validate(data, {&models.back(), 1}, {}).curves.pooled.values[0]);
  }
  CHECK(distance(cross_validate(data, models, {}).curves.pooled.values, alone) < 1e-9);
}

TEST(bad_arguments_throw) {
  Problem problem(10, 3);
  const auto refused = [&](std::vector<Index> counts) {
    return throws<std::invalid_argument>(
        [&] { nested_cv(Data(problem.inputs()), one_model(counts), Options()); });
  };
  CHECK(!refused({1, 2}) && refused({}) && refused({2, 1}));
  problem.x[7] = std::nan("");
  CHECK(refused({1, 2}));
  problem.x[7] = 0;
  problem.y.pop_back();
  CHECK(refused({1, 2}));
}

}  // namespace
}  // namespace latentcv::tests
