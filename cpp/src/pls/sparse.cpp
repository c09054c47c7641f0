// Sparse PLS: NIPALS whose weights are soft-thresholded. All the sizes of a run advance together,
// so that their loadings come from one product.
#include <deque>

#include "pls/algorithms.hpp"
#include "pls/listed_products.hpp"
#include "pls/soft_threshold.hpp"

namespace latentcv {

// The fit of one size. A coroutine holds it, so it needs linkage.
struct SizedFit {
  Components& found;
  CrossCovariance cross;
  std::span<const Index> sizes;
};

namespace {

// Lists the entries that are not zero, and moves them to the front.
Rows pack_nonzero(Vector& weight, Codes& columns) {
  Index count = 0;
  for (Code col = 0; col < weight.size(); ++col) {
    const double entry = weight[col];
    columns[count] = col;
    weight[count] = entry;
    count += entry != 0;
  }
  return Rows(columns).first(count);
}

}  // namespace

Task sparse(const SharedRun& run, Components& first, Matrix cross, const Done& done) {
  const Lane lane = first.lane;
  const Index p = lane.variables().length, count = std::ssize(run.sizes);
  const MultiblockPls* const multiblock = std::get_if<MultiblockPls>(&run.options);
  const Buckets blocks(multiblock ? lane.config().source.x.by_column(multiblock->blocks) : Codes());
  std::deque<Components> others;
  std::vector<SizedFit> fits;
  fits.reserve(count);
  for (const std::vector<Index>& sizes : run.sizes) {
    Components& found = fits.empty() ? first : others.emplace_back(lane, run.components);
    fits.push_back({found, {lane, cross}, sizes});
  }
  cross = {};

  ListedProducts products(lane);
  Vector weight(p);
  Codes columns(p);
  Matrix scores(lane.samples().length, count), loadings(p, count);
  std::vector<SizedFit*> open;
  for (SizedFit& fit : fits) open.push_back(&fit);
  for (Index component = 0; component < first.capacity && !open.empty(); ++component) {
    std::vector<SizedFit*> going_on;
    for (SizedFit* fit : open) {
      if (fit->cross.leading_weight(weight) == 0) continue;
      // Several sizes are one per block, or else one per component.
      const bool by_block = multiblock && fit->sizes.size() > 1;
      const std::span<const Index> sizes =
          by_block || fit->sizes.size() <= 1
              ? fit->sizes
              : fit->sizes.subspan(std::min(component, std::ssize(fit->sizes) - 1), 1);
      if (by_block || (!sizes.empty() && sizes[0] < p)) {
        fit->found.converged &= sparse_weight(fit->cross.values(), fit->cross.leading_right(),
                                              sizes, by_block ? &blocks : nullptr, weight);
      }
      bool accepted;
      co_await products.add_component(fit->found, pack_nonzero(weight, columns), weight.data(),
                                      accepted);
      if (!accepted) continue;
      scores.col(std::ssize(going_on)) = fit->found.scores.col(component);
      going_on.push_back(fit);
    }
    open = std::move(going_on);
    if (open.empty() || component + 1 == first.capacity) break;
    co_await lane.adjoint(scores.data(), loadings.data(), std::ssize(open));
    for (Index i = 0; SizedFit* fit : open) {
      fit->found.keep_loading(loadings.col(i).data());
      fit->cross.subtract(loadings.col(i++).data(), fit->found.newest_y_loadings().data());
    }
  }
  for (const SizedFit& fit : fits) done(fit.found);
}

}  // namespace latentcv
