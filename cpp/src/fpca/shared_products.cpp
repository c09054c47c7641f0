#include "fpca/shared_products.hpp"

#include <cmath>

#include "data/outer_products.hpp"
#include "support/buckets.hpp"

namespace latentcv::fpca {
namespace {

// A channel's scale comes from a difference of sums, and enters every product. So it may lose only
// three digits.
constexpr double kLeastSpreadShare = 1e-3;

// Whether a sum of squares about the mean is sound, when it was taken from the `raw` one about the
// shift, and the shift's own is `level`. If not, the training set needs a pass of its own.
bool is_sound(double spread, double raw, double level, Index rows) {
  return spread > kLeastSpreadShare * raw && spread > square(2 * flat_channel(rows)) * level;
}

// Keeps the pairs that stand clear of the rounding of data whose sum of squares is `level`.
void drop_rounding(Eigenpairs& pairs, double level) {
  if (pairs.count() > 0 && !(pairs.values.minCoeff() > square(2 * kFlat) * level)) pairs = {};
}

double sum_at(const double* values, Rows places) {
  double sums[4] = {};
  std::size_t i = 0;
  for (; i + 4 <= places.size(); i += 4) {
    for (std::size_t lane = 0; lane < 4; ++lane) sums[lane] += values[places[i + lane]];
  }
  for (; i < places.size(); ++i) sums[0] += values[places[i]];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

}  // namespace

SharedGrams::SharedGrams(const Predictors& x, const Grid& grid, bool scale_channels, Team& team)
    : scale_channels_(scale_channels), levels_(scale_channels ? grid.channels : 1) {
  const Index parts = levels_.size();
  for (Index c = 0; c < parts; ++c) {
    Table part = x.table;
    part.cols /= parts;
    std::vector<Index> starts(part.col_starts ? part.cols : 0);
    for (Index j = 0; j < std::ssize(starts); ++j) starts[j] = x.table.col_starts[c + j * parts];
    if (part.col_starts) part.col_starts = starts.data();
    part.data = with_values(
        part, [&](auto* values) -> const void* { return values + c * part.col_stride; });
    part.col_stride *= parts;
    const auto every = Eigen::seqN(c, part.cols, parts);
    const Vector shift = x.shift(true)(every), factors = grid.roots(every);
    levels_[c] = shift.cwiseProduct(factors).squaredNorm();
    matrices_.push_back(
        gram_matrix({part, shift.data(), factors.data()}, {0, part.rows}, 0, part.cols, team));
  }
}

void SharedGrams::gather(const Vector& mix, Code row, Rows others, double* out) const {
  std::fill_n(out, others.size(), 0.0);
  for (Index c = 0; c < mix.size(); ++c) {
    const double *products = matrices_[c].data() + row * matrices_[c].stride(), factor = mix[c];
    for (std::size_t i = 0; i < others.size(); ++i) out[i] += factor * products[others[i]];
  }
}

SharedGrams::Fit SharedGrams::fit(Rows train, Index count, Team& team) const {
  const Index n = std::ssize(train);
  Fit fit{{}, Vector::Ones(levels_.size()), {}};
  for (Index c = 0; scale_channels_ && c < levels_.size(); ++c) {
    double raw = 0, between = 0;
    for (Index j = 0; j < n; ++j) {
      const double* products = matrices_[c].data() + train[j] * matrices_[c].stride();
      raw += products[train[j]];
      between += 2 * sum_at(products, train.subspan(j + 1));
    }
    const double spread = raw - (raw + between) / n;
    if (!is_sound(spread, raw, n * levels_[c], n)) return fit;
    fit.mix[c] = n / spread;
  }
  const PackedSymmetric products(
      n, [&](Index j, double* out) { gather(fit.mix, train[j], train.subspan(j), out + j); }, team);
  Vector average = Vector::Zero(products.padded_size());
  average.head(n).setConstant(1.0 / n);
  Matrix means;
  products.apply(average.data(), means, team);
  fit.means = means.col(0).head(n);
  // To centre the curves is to stay orthogonal to the constant vector.
  fit.pairs = resolved_eigenpairs(products, Matrix::Constant(n, 1, 1 / std::sqrt(n)), count,
                                  {products.diagonal(), fit.means.sum()}, team);
  drop_rounding(fit.pairs, n * levels_.dot(fit.mix));
  return fit;
}

Matrix SharedGrams::scores(const Fit& fit, Rows rows, Team& team) const {
  constexpr Index kRows = 24;
  const Index n = fit.means.size(), others = std::ssize(rows) - n, count = fit.pairs.count();
  const Vector lengths = fit.pairs.values.cwiseSqrt();
  const Matrix left = padded_transpose(fit.pairs.vectors * lengths.cwiseInverse().asDiagonal());
  Matrix scores(n + others, count);
  scores.topRows(n) = fit.pairs.vectors * lengths.asDiagonal();
  const auto score_rows = [&](Index task) {
    const Index first = n + task * kRows, size = std::min(kRows, n + others - first);
    Matrix products(n, size), part(left.rows(), size);
    for (Index i = 0; i < size; ++i)
      gather(fit.mix, rows[first + i], rows.first(n), &products(0, i));
    products.colwise() -= fit.means;
    multiply(count, size, n, {left.data(), left.rows()}, {products.data(), 1, n},
             {part.data(), part.rows()});
    scores.middleRows(first, size) = part.topRows(count).transpose();
  };
  team.parallel_for(ceil_div(others, kRows), score_rows, 2 * kRates.step * n * others);
  return scores;
}

CellMoments::CellMoments(const Predictors& x, const Grid& grid, Codes cells, Team& team)
    : shift_(x.shift(true)),
      roots_(grid.roots),
      cells_(std::move(cells)),
      layout_{grid.columns(), grid.columns() + 1} {
  const Buckets members(cells_);
  const Index p = grid.columns();
  squares_ = large_matrix(layout_.size(), members.size());
  const auto add_cell = [&](Index cell) {
    const RowSet rows = members[cell];
    squares_.col(cell) = layout_.sum_rows(rows.count, loader(x.table, rows), team);
  };
  team.for_each_task(members.size(), add_cell,
                     2 * kRates.flop * p * (p + 40) * x.table.rows / members.size(), 12.0 * p * p);
}

LoadVectors CellMoments::loader(const Table& x, RowSet rows) const {
  return [this, &x, rows](Index first, Index count, double* out, Index stride) {
    load_rows({x, shift_.data(), roots_.data()}, rows.part(first, count), 0, x.cols, out, stride);
    for (Index i = 0; i < count; ++i) out[i * stride + x.cols] = 1;
  };
}

Codes CellMoments::cells_in(Rows train) const {
  Codes used(cell_count()), cells;
  for (Code row : train) used[cells_[row]] = true;
  for (Code cell = 0; cell < cell_count(); ++cell) {
    if (used[cell]) cells.push_back(cell);
  }
  return cells;
}

Vector CellMoments::column_sums(const double* moments) const {
  Vector sums(layout_.cols);
  for (Index j = 0; j < layout_.cols; ++j) sums[j] = moments[layout_.at(layout_.cols, j)];
  return sums;
}

Vector CellMoments::column_squares(const double* moments) const {
  Vector squares(layout_.cols);
  for (Index j = 0; j < layout_.cols; ++j) squares[j] = moments[layout_.start(j)];
  return squares;
}

Vector CellMoments::sums(Rows cells) const {
  const Index p = roots_.size();
  Vector total = Vector::Zero(p);
  for (Code cell : cells) total += column_sums(&squares_(0, cell));
  return total.cwiseQuotient(roots_);
}

std::optional<std::pair<Centring, Eigenpairs>> CellMoments::fit(const Training& training,
                                                                Index count, Team& team) const {
  const Codes cells = cells_in(training.rows);
  constexpr Index kSlice = 1024;
  const Buffer storage(squares_.rows());
  VectorMap packed(storage.data(), squares_.rows());
  team.parallel_for(
      ceil_div(packed.size(), kSlice),
      [&](Index i) {
        auto slice = packed.segment(i * kSlice, std::min(kSlice, packed.size() - i * kSlice));
        const auto part = [&](Index k) {
          return squares_.col(cells[k]).segment(i * kSlice, slice.size());
        };
        slice.setZero();
        Index k = 0;
        for (; k + 4 <= std::ssize(cells); k += 4)
          slice += (part(k) + part(k + 1)) + (part(k + 2) + part(k + 3));
        for (; k < std::ssize(cells); ++k) slice += part(k);
      },
      kRates.stream * packed.size() * std::ssize(cells));
  return fit_moments(training.grid, training.scale_channels, packed, column_squares(packed.data()),
                     count, team);
}

std::optional<std::pair<Centring, Eigenpairs>> CellMoments::fit_without(const Training& left_out,
                                                                        Index count,
                                                                        Team& team) const {
  Vector packed(layout_.size());
  layout_.add_rows(left_out.size(), loader(left_out.x, left_out.rows), packed.data(),
                   Write::assign);
  packed = squares_.col(0) - packed;
  return fit_moments(left_out.grid, left_out.scale_channels, packed,
                     column_squares(squares_.data()), count, team);
}

std::optional<std::pair<Centring, Eigenpairs>> CellMoments::fit_moments(
    const Grid& grid, bool scale_channels, const Eigen::Ref<const Vector>& packed,
    const Vector& raws, Index count, Team& team) const {
  const Index p = grid.columns();
  const double n = packed[layout_.start(p)];
  const Vector sums = column_sums(packed.data());
  const Vector &roots = roots_, between = grid.channel_sums(sums.cwiseAbs2() / n);
  const Vector raw = grid.channel_sums(raws),
               own = grid.channel_sums(column_squares(packed.data()));
  const Vector spread = own - between, cancelled = between + (raw - own);
  const Vector level = grid.channel_sums(n * shift_.cwiseProduct(roots).cwiseAbs2());
  Basis basis;
  basis.scales.setOnes(grid.channels);
  for (Index c = 0; scale_channels && c < grid.channels; ++c) {
    if (!is_sound(spread[c], raw[c], level[c], static_cast<Index>(n))) return {};
    basis.scales[c] = std::sqrt(spread[c] / n);
  }
  const Vector mix = basis.scales.cwiseAbs2().cwiseInverse();
  basis.mean = shift_ + sums.cwiseQuotient(roots) / n;
  basis.factors = grid.factors(basis.scales);
  basis.total = spread.dot(mix);
  const Vector inverse_scales = basis.factors.cwiseQuotient(roots);
  const auto centred_column = [&](Index j, double* out) {
    VectorMap column(out + j, p - j);
    column = packed.segment(layout_.start(j), p - j) - sums.tail(p - j) * (sums[j] / n);
    column.array() *= inverse_scales.tail(p - j).array() * inverse_scales[j];
  };
  const Vector squares = raws.cwiseProduct(inverse_scales.cwiseAbs2());
  Eigenpairs pairs = resolved_eigenpairs({p, centred_column, team}, {}, count,
                                         {squares, cancelled.dot(mix)}, team);
  drop_rounding(pairs, level.dot(mix));
  if (pairs.count() == 0) return {};
  return {{Centring{std::move(basis)}, std::move(pairs)}};
}

}  // namespace latentcv::fpca
