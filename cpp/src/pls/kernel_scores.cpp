#include "pls/kernel_scores.hpp"

#include "data/in_place.hpp"
#include "device/device.hpp"
#include "operators/kernel_lane.hpp"
#include "support/packets.hpp"

namespace latentcv {
namespace {

const std::string kKnownNorms = "kernel_norms";

Vector squared_norms(ConstRowMap rows) {
  Vector norms(rows.rows());
  for (Index i = 0; i < rows.rows(); ++i)
    norms[i] = simd::row_dot(rows.row(i).data(), rows.row(i).data(), rows.cols());
  return norms;
}

// (known rows, new rows): their inner products, when the new rows are too few to fill a packet.
// `norms` gets the squared norm of each new row.
Matrix few_products(const Shifted& z, RowSet rows, ConstRowMap known, Vector& norms) {
  const Index p = z.table.cols;
  Matrix own(p, rows.count), products = Matrix::Zero(known.rows(), rows.count);
  load_rows(z, rows, 0, p, own.data(), p);
  norms = own.colwise().squaredNorm();
  const Table table = Table::row_major(known.data(), known.rows(), p);
  const Vector zeros = Vector::Zero(p);
  add_times({{table, zeros.data()}, 0, known.rows(), 0, p}, own, products);
  return products;
}

// (new rows and their padding, known rows): the same for any number of new rows.
Matrix many_products(const Shifted& z, RowSet rows, ConstRowMap known, Vector& norms) {
  // The columns and the known rows of one product, few enough to stay in the cache.
  constexpr Index kDepth = 400, kKnown = 96;
  const Index p = z.table.cols, stride = padded_stride(rows.count);
  Matrix tile(stride, std::min(kDepth, p)), products(stride, known.rows());
  norms.setZero(rows.count);
  for (Index col = 0; col < p; col += kDepth) {
    const Index depth = std::min(kDepth, p - col);
    load_columns(z, rows, col, depth, tile.data(), stride);
    for (Index j = 0; j < depth; ++j) norms += tile.col(j).head(rows.count).cwiseAbs2();
    for (Index first = 0; first < known.rows(); first += kKnown) {
      multiply(rows.count, std::min(kKnown, known.rows() - first), depth, {tile.data(), stride},
               {known.data() + first * p + col, 1, p}, {&products(0, first), stride},
               col == 0 ? Write::assign : Write::add);
    }
  }
  return products;
}

}  // namespace

State prepare_kernel(const StateView& state) {
  return {{kKnownNorms, to_array(squared_norms(state_view(state, "kernel_rows")))}};
}

Matrix kernel_scores(const LaneSettings& settings, const StateView& state, const Shifted& z,
                     Team& team) {
  const Index n = z.table.rows, p = z.table.cols;
  const ConstRowMap known = state_view(state, "kernel_rows", -1, p),
                    weights = state_view(state, "kernel_weights", known.rows());
  const Index count = weights.cols();
  const Eigen::RowVectorXd offsets = state_view(state, "kernel_offsets", count, 1).transpose();
  const double gamma = state_view(state, "gamma", 1, 1)(0, 0);
  if (settings.device) {
    return device::scores(settings, {Predictors(z.table, {}), z}, Matrix(weights),
                          known.transpose(), gamma, team)
               .rowwise() -
           offsets;
  }
  const Vector known_norms = state.contains(kKnownNorms)
                                 ? Vector(state_view(state, kKnownNorms, known.rows(), 1))
                                 : squared_norms(known);
  constexpr Index kRows = 120;
  Matrix scores(n, count);
  const auto score_part = [&](Index part) {
    const RowSet rows = RowSet(0, n).part(part * kRows, kRows);
    const bool is_few = n < kPacket;
    Vector norms;
    Matrix kernel = (is_few ? few_products : many_products)(z, rows, known, norms);
    // Before the kernel is applied, or a NaN in X would be reported as its overflow.
    check_rows(norms, z.table, team);
    if (is_few) {
      apply_kernel(*settings.kernel, gamma, kernel, known_norms, norms, team);
      const Matrix turned = kernel.transpose();
      kernel.setZero(kPacket, known.rows()).topRows(n) = turned;
    } else {
      apply_kernel(*settings.kernel, gamma, kernel.topRows(rows.count), norms, known_norms, team);
    }
    Matrix sums(padded_stride(rows.count), count);
    multiply(rows.count, count, known.rows(), {kernel.data(), kernel.rows()},
             {weights.data(), count, 1}, {sums.data(), sums.rows()});
    scores.middleRows(rows.first, rows.count) = sums.topRows(rows.count).rowwise() - offsets;
  };
  team.parallel_for(ceil_div(n, kRows), score_part,
                    (3 * kRates.step + 4 * kRates.flop * p) * n * known.rows());
  return scores;
}

}  // namespace latentcv
