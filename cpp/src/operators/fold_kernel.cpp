#include "operators/fold_kernel.hpp"

#include "operators/gamma.hpp"
#include "operators/kernel_lane.hpp"
#include "operators/scaling.hpp"
#include "support/packets.hpp"

namespace latentcv {
namespace {

using UseStrip = std::function<void(Index)>;

Vector training_shares(const Fold& fold) {
  return (fold.weights.size() ? fold.weights : Vector::Ones(fold.n_train)) / fold.total;
}

// Centres the rows from `top` on, and every column, given each row's mean and the mean of those.
void centre_both_ways(Eigen::Ref<Matrix> part, Index top, const Vector& means, double grand) {
  for (Index j = 0; j < part.cols(); ++j)
    part.col(j).array() -= means.segment(top, part.rows()).array() + (means[j] - grand);
}

// Multiplies the training rows by the roots of their weights, and centres each column.
void weigh_and_centre(const Fold& fold, bool centred, Eigen::Ref<Matrix> vectors) {
  if (fold.weights.size()) vectors.array().colwise() *= fold.weights.array().sqrt();
  if (!centred) return;
  const Vector shares = training_shares(fold);
  for (auto vector : vectors.colwise()) vector -= vector.sum() * shares;
}

// The longest strips start first.
void for_each_strip(const LowerStrips& lower, Team& team, double seconds_per_entry,
                    const UseStrip& use) {
  team.parallel_for(
      lower.strips(), [&](Index i) { use(lower.strips() - 1 - i); },
      seconds_per_entry * lower.rows() * lower.cols() / 2);
}

// In the order of `multiply`, so that equal rows are at a distance of exactly 0.
void add_squared_norms(const double* strip, Index depth, double* norms) {
  using namespace simd;
  Packet sums[3];
  unroll<3>([&](int i) { sums[i] = ploadu<Packet>(norms + i * kPacket); });
  for (Index j = 0; j < depth; ++j) {
    unroll<3>([&](int i) {
      const Packet entries = ploadu<Packet>(strip + j * kStrip + i * kPacket);
      sums[i] = pmadd(entries, entries, sums[i]);
    });
  }
  unroll<3>([&](int i) { pstoreu(norms + i * kPacket, sums[i]); });
}

// Writes the inner products of the `rows` of Z and their squared `norms`. Each finished strip goes
// to `finish` while it is still in the cache.
void multiply_rows(const Shifted& z, RowSet rows, const LowerStrips& lower, Vector& norms,
                   Team& team, const UseStrip& finish) {
  // Two strips of one slice stay in the first-level cache. A panel has several slices if it has few
  // rows, which are then read in longer runs, and if threads share it, which then meet less often.
  constexpr Index kSlice = 104;
  const Index p = z.table.cols, slice = ceil_div(p, ceil_div(p, kSlice));
  const Index slices = std::clamp<Index>((team.threads() == 1 ? 700 : 8192) / rows.count, 1, 64);
  const Index depth = std::min(p, slices * slice);
  const Buffer panel(lower.strips() * kStrip * depth);
  std::fill_n(panel.data() + (lower.strips() - 1) * kStrip * depth, kStrip * depth, 0.0);
  norms.setZero(lower.strips() * kStrip);
  for (Index done = 0; done < p; done += depth) {
    const Index width = std::min(depth, p - done);
    team.parallel_for(
        lower.strips(),
        [&](Index index) {
          const RowSet own = rows.part(index * kStrip, kStrip);
          double* const out = panel.data() + index * kStrip * depth;
          load_columns(z, own, done, width, out, kStrip);
          add_squared_norms(out, width, &norms[index * kStrip]);
        },
        kRates.copy * rows.count * width);
    for_each_strip(lower, team, 2 * kRates.flop * width + kRates.step, [&](Index index) {
      LowerStrips::Strip strip = lower.strip(index);
      for (Index first = 0; first < width; first += slice) {
        const double* const part = panel.data() + first * kStrip;
        for (Index col = 0; col < strip.cols(); col += kStrip) {
          multiply(strip.rows(), std::min(kStrip, strip.cols() - col),
                   std::min(slice, width - first), {part + index * kStrip * depth, kStrip},
                   {part + col * depth, kStrip, 1}, {&strip(0, col), kStrip},
                   done + first == 0 ? Write::assign : Write::add);
        }
      }
      if (done + width == p) finish(index);
    });
    team.checkpoint();
  }
}

void apply_kernel(const Kernel& kernel, double gamma, const LowerStrips& lower, Index index,
                  const Vector& norms, Team& team) {
  const LowerStrips::Strip strip = lower.strip(index);
  latentcv::apply_kernel(kernel, gamma, strip, norms.segment(index * kStrip, strip.rows()), norms,
                         team);
}

// Fills `lower` from X, about the fold's own centre.
void fill_from_table(const LaneConfig& config, const Fold& fold, const ColumnScaling& columns,
                     const LowerStrips& lower, Team& team) {
  const Table& table = config.source.x.table;
  Vector norms;
  const double gamma =
      config.has_kernel() ? kernel_gamma(*config.kernel, columns.total_variance, table.cols) : 0;
  multiply_rows({table, columns.mean.data(), columns.factor.data()}, fold.x_rows, lower, norms,
                team, [&](Index index) {
                  if (config.has_kernel())
                    apply_kernel(*config.kernel, gamma, lower, index, norms, team);
                });
}

// Fills `lower` from the Gram matrix of all the rows.
void fill_from_gram(const LaneConfig& config, const Fold& fold, const LowerStrips& lower,
                    Team& team) {
  const auto all = config.source.x.gram(config.centred(), team).map();
  for_each_strip(lower, team, kRates.step, [&](Index index) {
    LowerStrips::Strip strip = lower.strip(index);
    const Code* const rows = &fold.x_rows[index * kStrip];
    // Each row of the strip is read along a column of the symmetric matrix.
    for (Index j = 0; j < strip.cols(); ++j) {
      for (Index i = 0; i < strip.rows(); ++i) strip(i, j) = all(fold.x_rows[j], rows[i]);
    }
  });
  if (!config.has_kernel()) return;
  const Vector shares = training_shares(fold), means = lower.times(fold.size(), shares, team),
               norms = all.diagonal()(fold.x_rows);
  const double grand = shares.dot(means.head(fold.n_train));
  const double variance =
      config.kernel->gamma > 0
          ? 0
          : variance_from_gram(config, fold, shares.dot(norms.head(fold.n_train)), grand, team);
  const double gamma = kernel_gamma(*config.kernel, variance, config.source.x.table.cols);
  for_each_strip(lower, team, kRates.kernel_entry, [&](Index index) {
    if (config.centred() && config.has_kernel(Kernel::poly))
      centre_both_ways(lower.strip(index), index * kStrip, means, grand);
    apply_kernel(*config.kernel, gamma, lower, index, norms, team);
  });
}

}  // namespace

FoldKernel::FoldKernel(const LaneConfig& config, const Fold& fold, const FoldOptions& options,
                       Team& team, ColumnScaling known, Buffer room)
    : lower(fold.size(), fold.n_train, std::move(room)), centred(config.centred_scores()) {
  const Index train = fold.n_train, rows = fold.size();
  if (options.from_gram) {
    fill_from_gram(config, fold, lower, team);
  } else {
    if (Vector shift; known.mean.size() == 0)
      known = scale_fold(config, fold, config.source.x.table, shift, team).columns;
    fill_from_table(config, fold, known, lower, team);
    if (config.for_final_model) columns = std::move(known);
  }
  const Vector shares = training_shares(fold), diagonal = lower.diagonal();
  trace = fold.total * shares.dot(diagonal.cwiseAbs());
  lost_precision = options.from_gram && loses_precision_in_shared_matrix(config, fold, trace);
  double grand = 0;
  if (centred) {
    kernel_means = lower.times(options.form == FoldForm::lower ? train : rows, shares, team);
    grand = shares.dot(kernel_means.head(train));
    const Vector own = diagonal.array() - 2 * kernel_means.head(train).array() + grand;
    trace = std::max(trace, fold.total * shares.dot(own.cwiseAbs()));
  }
  if (options.form == FoldForm::lower) return;

  const auto make_dense = [&](Index height) {
    stride = padded_stride(height);
    Eigen::Map<Matrix> values(dense.reserve(stride * train), stride, train);
    values.bottomRows(stride - height).setZero();
    return LowerStrips::Strip(values.data(), height, train, Eigen::OuterStride<>(stride));
  };
  auto whole = make_dense(rows);
  std::exchange(lower, {}).expand(whole, team);
  if (centred) centre_both_ways(whole, 0, kernel_means, grand);
  if (fold.weights.size()) {
    const Vector roots = fold.weights.cwiseSqrt();
    whole.array().rowwise() *= roots.transpose().array();
    whole.topRows(train).array().colwise() *= roots.array();
  }
  if (options.form == FoldForm::dense) return;

  tridiagonal = TridiagonalForm(whole.topRows(train));
  tridiagonal.rotate(whole.bottomRows(rows - train));
  // `whole` points into this until its scored rows have been copied.
  const Buffer replaced = std::exchange(dense, {});
  make_dense(rows - train) = whole.bottomRows(rows - train);
}

void FoldKernel::times(const Fold& fold, const double* in, double* out, Team& team) const {
  VectorMap values(out, fold.n_train);
  values = ConstVectorMap(in, fold.n_train);
  weigh_and_centre(fold, centred, values);
  values = lower.times(fold.n_train, values, team);
  if (centred) values.array() -= training_shares(fold).dot(values);
  if (fold.weights.size()) values.array() *= fold.weights.array().sqrt();
}

Matrix FoldKernel::scored_times(const Fold& fold, Matrix in, Team& team) const {
  weigh_and_centre(fold, centred, in);
  Matrix out = lower.below_times(in, team);
  for (Index k = 0; centred && k < in.cols(); ++k)
    out.col(k).array() -= kernel_means.dot(in.col(k));
  return out;
}

}  // namespace latentcv
