#include "pls/algorithms.hpp"

namespace latentcv {
namespace {

// The algorithms that start from S and give one model.
Task from_cross_covariance(const SharedRun& run, Components& found, Matrix products) {
  CrossCovariance cross(found.lane, std::move(products));
  if (run.algorithm == Algorithm::svd) return pls_svd(found, std::move(cross));
  return simpls(run.algorithm, found, std::move(cross), run.components);
}

}  // namespace

Task find_components(const SharedRun& run, Components& found, const std::function<void()>& done) {
  const Lane lane = found.lane;
  if (run.algorithm == Algorithm::ncpls) {
    co_await ncpls(std::get<Ncpls>(run.options), found);
    done();
    co_return;
  }
  Matrix cross = large_matrix(lane.variables().length, lane.responses());
  co_await lane.cross(cross.data());
  if (run.algorithm == Algorithm::opls) {
    co_await opls(run, found, cross, done);
    co_return;
  }
  Task algorithm = from_cross_covariance(run, found, std::move(cross));
  co_await algorithm;
  done();
}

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
    counts.needs_columns |= ncpls && shapes_weights(*ncpls, config.source.x.shape);
  }
  return counts;
}

}  // namespace latentcv
