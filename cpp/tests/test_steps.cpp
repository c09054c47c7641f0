// The preprocessing steps, through the public calls and as the fold loops use them.

#include <cmath>
#include <cstring>

#include "check.hpp"
#include "latentcv/latentcv.hpp"
#include "preprocessing/steps.hpp"

namespace latentcv::tests {
namespace {

RowMatrix positive_table(Index rows, Index cols) {
  return RowMatrix::NullaryExpr(
      rows, cols, [](Index i, Index j) { return 2 + std::sin(0.7 * i * i + 1.3 * j * (j + i)); });
}

Samples samples_of(const RowMatrix& x) {
  return {Table::row_major(x.data(), x.rows(), x.cols()), {x.cols()}};
}

std::vector<BuiltInStep> every_step() {
  return {Snv{},
          Msc{},
          SavitzkyGolay{7, 3, 1},
          Detrend{},
          Ranges{{{2, 9}, {20, 60}}},
          Log{},
          Normalize{},
          Normalize{Normalize::sum},
          Normalize{Normalize::median},
          Filter{.top = 31},
          Impute{Impute::median, 2.0}};
}

TEST(a_step_is_fitted_and_applied_on_a_table_of_floats_in_columns) {
  const float values[] = {1, 3, NAN, NAN, NAN, NAN, 8, NAN, 4};
  const Samples samples{{values, 3, 3, 1, 3, true}, {}, {400, 500, 600}};
  const FittedStep fitted = fit_step(Impute{}, samples);
  CHECK(fitted.kept == std::vector<Index>{0, 2});
  CHECK(fitted.coordinates == std::vector<double>{400, 600});
  const Array<double> filled = apply_step(Impute{}, fitted, samples);
  CHECK(filled.shape == std::vector<Index>{3, 2});
  CHECK(filled.values == std::vector<double>{1, 8, 3, 2, 0.5, 4});
}

TEST(steps_in_place_on_some_rows_give_the_bits_of_a_restored_fit_to_those_rows) {
  const Codes train{1, 2, 4, 5, 8}, listed{0, 3, 7};
  Team team(1, {});
  for (const BuiltInStep& step : every_step()) {
    RowMatrix x = positive_table(9, 77);
    const RowMatrix training = x(train, Eigen::indexing::all), original = x;
    const FittedStep restored =
        restore_step(step, fit_step(step, samples_of(training)).state, {77});
    const Array<double> expected = apply_step(step, restored, samples_of(original));
    x.row(6).setConstant(INFINITY);
    const FittedStep fitted = fit_on_rows(step, samples_of(x), train, team);
    apply_to_rows(step, fitted, samples_of(x), listed, x.data(), x.cols(), team);
    for (const Code row : listed) {
      CHECK(std::memcmp(&x(row, 0), expected[row], sizeof(double) * fitted.shape[0]) == 0);
    }
    CHECK(x(train, Eigen::indexing::all) == training);
  }
}

TEST(a_step_names_the_first_row_that_it_cannot_serve) {
  RowMatrix x = positive_table(3000, 100);
  x(2900, 1) = x(1700, 42) = 0;
  const FittedStep fitted = fit_step(Log{}, samples_of(x));
  try {
    apply_step(Log{}, fitted, samples_of(x), {.threads = 4});
    CHECK(false);
  } catch (const StepError& error) {
    CHECK(error.row == 1700 && error.col == 42);
  }
}

TEST(a_model_with_steps_predicts_in_a_fold_as_it_does_after_a_fit) {
  RowMatrix x = positive_table(30, 40);
  for (Index row = 0; row < 30; ++row) x(row, row * 7 % 9) = kNaN;
  const Vector y = x.col(20) - x.col(30);
  const auto data_of = [&](Index rows) {
    Inputs inputs;
    inputs.x = Table::row_major(x.data(), rows, x.cols());
    inputs.y = {y.data(), static_cast<std::size_t>(rows)};
    return Data(inputs);
  };
  Model model{.counts = {3}};
  model.steps = {Filter{.top = 35}, Normalize{}, Impute{}, Log{}};
  Options options;
  options.outer.splitter = [](auto, auto, Code, Code) {
    Codes labels(30, 0);
    std::fill_n(labels.begin(), 22, kTrainOnly);
    return std::vector<Codes>{labels};
  };
  const FlatOutcome folded = cross_validate(data_of(30), {&model, 1}, options);

  const State state = fit(data_of(22), model);
  const Table held_out = Table::row_major(&x(22, 0), 8, 40);
  const Predictions refitted = predict(model, view(state), held_out);
  for (Index i = 0; i < 8; ++i)
    CHECK(std::abs(refitted.values.values[i] - folded.values.values[22 + i]) < 1e-10);
  CHECK(throws<std::invalid_argument>([&] { predict({.counts = {3}}, view(state), held_out); }));
  CHECK(throws<std::invalid_argument>([&] { distances(view(state), held_out); }));
}

TEST(a_custom_step_runs_as_often_as_what_it_reads_demands) {
  const RowMatrix x = positive_table(30, 8);
  const Vector y = x.col(2);
  Inputs inputs;
  inputs.x = samples_of(x).x;
  inputs.y = {y.data(), 30};
  using enum StepReads;
  for (const auto& [reads, expected] :
       {std::pair(own_row, 1), std::pair(training_x, 15), std::pair(training_y, 15 * 7)}) {
    int runs = 0;
    const auto count = [&](const Samples& input, const TrainingSet&) { return ++runs, input; };
    Model model;
    model.steps = {Snv{}, std::make_shared<CustomStep>(CustomStep{count, reads})};
    const NullScores null = null_scores(Data(inputs), {&model, 1}, {}, {.count = 7, .total = 7});
    CHECK(runs == expected && null.errors.empty());
  }
}

TEST(a_damaged_state_or_another_shape_is_refused) {
  const RowMatrix x = positive_table(5, 12), narrow = positive_table(5, 11);
  const BuiltInStep step = Filter{.top = 3};
  const FittedStep fitted = fit_step(step, samples_of(x));
  CHECK(throws<std::invalid_argument>([&] { apply_step(step, fitted, samples_of(narrow)); }));
  for (const double last : {12.0, 0.0, 10.5, kNaN}) {
    State damaged = fitted.state;
    damaged["kept"].values.back() = last;
    CHECK(throws<std::invalid_argument>([&] { restore_step(step, damaged, {12}); }));
  }
  CHECK(throws<std::invalid_argument>([&] { restore_step(Msc{}, {}, {12}); }));
}

}  // namespace
}  // namespace latentcv::tests
