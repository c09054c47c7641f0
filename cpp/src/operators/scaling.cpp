#include "operators/scaling.hpp"

namespace latentcv {
namespace {

// Two passes about the column's own first value, which leave a constant as exact zeros.
void reread(const Fold& fold, const Table& table, Index col, double& mean, double& variation) {
  const double first = entry(table, fold.x_rows[0], col);
  double offset = variation = 0;
  for (Index i = 0; i < fold.n_train; ++i)
    offset += fold.weight(i) * (entry(table, fold.x_rows[i], col) - first);
  offset /= fold.total;
  for (Index i = 0; i < fold.n_train; ++i) {
    variation += fold.weight(i) * square(entry(table, fold.x_rows[i], col) - first - offset);
  }
  mean = first + offset;
}

}  // namespace

Scaled scale_columns(const View& view, const Fold& fold, const Shifted& x, Vector sums,
                     Vector squares) {
  const Index p = sums.size();
  const double total = fold.total, share = 1 / total, divisor = std::max(total - 1, 1.0);
  Scaled scaled;
  auto& [mean, factor, variation] = scaled.columns;
  variation = squares - sums.cwiseAbs2() * share;
  mean = std::move(sums);
  mean = mean * share + ConstVectorMap(x.shift, p);
  if ((variation - 1e-4 * squares).minCoeff() < 0) {
    for (Index j = 0; j < p; ++j) {
      if (variation[j] < 1e-4 * squares[j]) reread(fold, x.table, j, mean[j], variation[j]);
    }
  }
  factor.setOnes(p);
  if (view.scaled()) factor = (divisor / variation.array().max(1e-290)).sqrt();
  if (view.model.scaling == Scaling::pareto) factor = factor.cwiseSqrt();
  // A centred constant has no weight in a linear model, so its rounding can be dropped outright.
  // It still adds to a kernel's distances, and a multilinear weight does not vanish on it.
  const bool dropped = view.centred() && !view.has_kernel() && !view.multilinear;
  const double of_constant = dropped ? 0 : 1, rounding = total * square(2 * kEpsilon);
  for (Index j = 0; j < p; ++j) {
    const double scale = factor[j], spread = variation[j];
    const bool varies = spread > rounding * square(mean[j]) + 1e-290;
    factor[j] = varies ? scale : of_constant;
    variation[j] = varies ? spread : 0;
  }
  if (!view.centred()) {
    squares = variation += total * mean.cwiseAbs2();
    mean.setZero();
  }
  variation.array() *= factor.array().square();
  scaled.energy = variation.sum();
  scaled.shifted_energy = squares.dot(factor.cwiseAbs2());
  return scaled;
}

void scale_folds(const View& view, std::span<const Fold* const> folds, const Shifted& x, bool lone,
                 Team& team, const std::function<void(Index, Scaled)>& use) {
  const Index count = std::ssize(folds);
  Slots weights(count, x.table.rows, lone);
  for (Index slot = 0; slot < count; ++slot) {
    auto target = weights.map(slot);
    for (Index i = 0; i < folds[slot]->n_train; ++i)
      target[folds[slot]->x_rows[i]] = folds[slot]->weight(i);
  }
  auto sums = column_sums(x, weights, team);
  // A plain fit has not scanned X, and every bad value shows here.
  if (view.keeps && !(sums.second.values.sum() < 1e190 && sums.second.values.sum() > 1e-190))
    view.source.x.scan(team);
  team.parallel_for(
      count,
      [&](Index slot) {
        use(slot,
            scale_columns(view, *folds[slot], x, sums.first.map(slot), sums.second.map(slot)));
      },
      5e-9 * count * x.table.cols);
}

bool near_rounding(const View& view, const Fold& fold, double energy) {
  return view.centred() &&
         energy < 1e6 * square(kEpsilon) * fold.total * view.source.x.typical_squared_norm();
}

Scaled scale_fold(const View& view, const Fold& fold, const Table& table, Vector& shift,
                  Team& team) {
  shift = typical_row(table, fold.x_train());
  const Fold* const only = &fold;
  Scaled result;
  scale_folds(view, {&only, 1}, {table, shift.data()}, true, team,
              [&](Index, Scaled scaled) { result = std::move(scaled); });
  return result;
}

}  // namespace latentcv
