#include "pls/algorithms.hpp"

namespace latentcv {
namespace {

// Computes S, and then runs an algorithm on it.
Task from_cross_covariance(Components& found, std::function<Task(Matrix)> run) {
  const Lane lane = found.lane;
  Matrix cross = large_matrix(lane.variables().length, lane.responses());
  co_await lane.cross(cross.data());
  Task algorithm = run(std::move(cross));
  co_await algorithm;
}

Task start(const SharedRun& run, Components& found, const std::function<void()>& done) {
  switch (run.algorithm) {
    case Algorithm::simpls:
    case Algorithm::nipals:
      return from_cross_covariance(found, [&](Matrix cross) {
        return simpls(run.algorithm, found, {found.lane, std::move(cross)}, run.components);
      });
    case Algorithm::svd:
      return from_cross_covariance(
          found, [&](Matrix cross) { return pls_svd(found, {found.lane, std::move(cross)}); });
    case Algorithm::opls:
      return from_cross_covariance(
          found, [&](Matrix cross) { return opls(run, found, std::move(cross), done); });
    case Algorithm::ncpls:
      return ncpls(std::get<Ncpls>(run.options), found);
  }
  throw std::logic_error("There is no such algorithm.");
}

}  // namespace

Task find_components(const SharedRun& run, Components& found, const std::function<void()>& done) {
  Task algorithm = start(run, found, done);
  co_await algorithm;
  if (run.algorithm != Algorithm::opls) done();  // OPLS has called it for each orthogonal count.
}

// By default an algorithm takes S, and then one product with Z and one with Z' per component.
ProductCounts count_products(const LaneConfig& config, std::span<const SharedRun> runs) {
  ProductCounts counts;
  const auto width = static_cast<double>(config.y_basis.width + config.extras);
  for (const SharedRun& run : runs) {
    const Ncpls* const ncpls = std::get_if<Ncpls>(&run.options);
    const bool is_svd = run.algorithm == Algorithm::svd, canonical = ncpls && width > 1;
    const auto orthogonal = static_cast<double>(run.orthogonal_counts.back()),
               models = static_cast<double>(run.orthogonal_counts.size());
    const double count = is_svd ? std::min<double>(run.components, width) : run.components;
    counts.adjoints += width + orthogonal + (is_svd ? 0 : models * (count - 1));
    counts.forwards += 1 + orthogonal + models * (count * (canonical ? 1 + width : 1) - 1);
    if (is_svd) counts.batched += count;
    if (ncpls && !canonical && config.for_final_model) {
      // One more product gives the canonical correlations.
      counts.forwards += count;
      counts.batched += count;
    }
    counts.directions += models * count;
    counts.needs_rows |= canonical;
    counts.needs_columns |= traits_of(run.algorithm).needs_columns ||
                            (ncpls && shapes_weights(*ncpls, config.source.x.shape));
  }
  return counts;
}

}  // namespace latentcv
