// The null scores of a permutation test.
#include "engine/nested.hpp"

namespace latentcv {
namespace {

class NullRun {
 public:
  NullRun(const Dataset& data, std::span<const Model> models, const Options& options,
          const Draws& draws)
      : search_(data, models, options, false),
        sampler_(data, options, search_.candidates() > 1, draws, search_.team),
        nested_(search_, sampler_.plan(), draws.total, sampler_.folds_stay()) {
    null.folds_rebuilt = sampler_.rebuilds_folds();
    search_.team.expect_work(static_cast<double>(draws.count) * std::ssize(sampler_.plan().splits) *
                             std::ssize(models));
    for (Index done = 0; done < draws.count; done += nested_.batch()) {
      run(draws.first + done, std::min(nested_.batch(), draws.count - done));
    }
    null.operators = nested_.finished();
  }

  NullScores null;

 private:
  // A draw can make a user's step fail, or leave a training set without weight. That ends only it.
  void run(Index first, Index count) {
    try {
      return run_together(first, count);
    } catch (const BackendError&) {
      throw;
    } catch (const std::runtime_error& error) {
      if (search_.team.cancelled()) throw;
      if (count == 1) return add(first, {kNaN, error.what()});
    } catch (const std::invalid_argument& error) {
      if (search_.team.cancelled()) throw;
      if (count == 1) return add(first, {kNaN, error.what()});
    }
    for (Index i = 0; i < count; ++i) run(first + i, 1);
  }

  void run_together(Index first, Index count) {
    std::vector<Draw> draws(count);
    const double seconds =
        sampler_.calls_splitter() ? 0 : 10 * kRates.step * search_.data.rows * count;
    search_.team.parallel_for(
        count, [&](Index i) { draws[i] = sampler_.draw(first + i); }, seconds);
    for (Nested::Result& result : nested_.run(draws)) add(first++, std::move(result));
  }

  void add(Index draw, Nested::Result result) {
    null.scores.push_back(result.error.empty() ? result.score : kNaN);
    if (!result.error.empty()) null.errors.emplace_back(draw, std::move(result.error));
  }

  ModelSearch search_;
  PermutationSampler sampler_;
  Nested nested_;
};

}  // namespace

NullScores null_scores(const Data& data, std::span<const Model> models, const Options& options,
                       const Draws& draws) {
  require(draws.first >= 0 && draws.count >= 0 && draws.total >= 1 &&
              draws.count <= draws.total - draws.first,
          "The draws must lie within the test.");
  require_memory(8.0 * draws.count, "The null scores", "Use fewer permutations.");
  return std::move(NullRun(data.dataset(), models, options, draws).null);
}

}  // namespace latentcv
