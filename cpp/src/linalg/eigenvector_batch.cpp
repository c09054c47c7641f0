#include "linalg/eigenvector_batch.hpp"

#include <cmath>

namespace latentcv {
namespace {

using Entries = Eigen::Array<double, kPacket, 1>;

// 1 or -1, and never 0.
Entries sign_of(const Entries& values) {
  Entries signs;
  for (Index k = 0; k < kPacket; ++k) signs[k] = std::copysign(1.0, values[k]);
  return signs;
}

// In two sums, so that an addition need not wait for the one before.
Entries sum_of_products(const Entries* a, const Entries* b, Index first, Index end) {
  Entries even = Entries::Zero(), odd = Entries::Zero();
  Index i = first;
  for (; i + 1 < end; i += 2) even += a[i] * b[i], odd += a[i + 1] * b[i + 1];
  if (i < end) even += a[i] * b[i];
  return even + odd;
}

}  // namespace

EigenvectorBatch::EigenvectorBatch(Index size)
    : size_(size),
      lower_(size * (size + 1) / 2),
      diagonal_(size),
      off_(size),
      v_(size),
      w_(size),
      vector_(size) {}

// With a trace of 1, the first eigenvalue lies between 1 / size and 1.
void EigenvectorBatch::set(Index place, Columns<const double> lower) {
  double trace = 0;
  for (Index j = 0; j < size_; ++j) trace += lower.data[j * (lower.stride + 1)];
  const double factor = 1 / trace;
  Entry* out = lower_.data();
  for (Index j = 0, size = size_; j < size; ++j) {
    for (Index i = j; i < size; ++i) (*out++)[place] = factor * lower.data[j * lower.stride + i];
  }
}

void EigenvectorBatch::solve() {
  tridiagonalise();
  iterate_inverse(just_above_first_value());
  reflect_back();
}

Vector EigenvectorBatch::vector(Index place) const {
  Vector found(size_);
  for (Index i = 0; i < size_; ++i) found[i] = vector_[i][place];
  return found;
}

// Reflecting both sides by I - u u' subtracts v w' + w v', which waits for the next step's pass.
void EigenvectorBatch::tridiagonalise() {
  constexpr int kColumns = kRegisters >= 32 ? 4 : 2;
  // Far below rounding, but it gives a column of zeros a reflection like any other.
  constexpr double kNudge = 1e-60;
  const Index size = size_;
  for (Index i = 0; i < size; ++i) v_[i] = w_[i] = off_[i] = Entry::Zero();
  for (Index j = 0; j < size; ++j) {
    Entry* const u = column(j);
    const Entry own_v = v_[j], own_w = w_[j];
    for (Index i = j; i < size; ++i) u[i] -= v_[i] * own_w + w_[i] * own_v;
    diagonal_[j] = u[j];
    const Index first = j + 1;
    if (first == size) break;
    const Entry sign = sign_of(u[first]);
    u[first] += kNudge * sign;
    const Entry norm = sum_of_products(u, u, first, size).sqrt();
    off_[j] = -sign * norm;
    u[first] -= off_[j];
    const Entry scale = (norm * u[first].abs()).sqrt().inverse();
    for (Index i = first; i < size; ++i) u[i] *= scale, vector_[i].setZero();
    Index next = first;
    for (; next + kColumns <= size; next += kColumns) update_and_multiply<kColumns>(next, u);
    for (; next < size; ++next) update_and_multiply<1>(next, u);
    const Entry half = 0.5 * sum_of_products(u, vector_.data(), first, size);
    for (Index i = first; i < size; ++i) v_[i] = u[i], w_[i] = vector_[i] - half * u[i];
  }
}

// For some columns from `first`: A -= v w' + w v', and then their share of A u goes to `vector_`.
template <int Count>
void EigenvectorBatch::update_and_multiply(Index first, const Entry* u) {
  using namespace simd;
  const auto load = [](const Entry& entry) { return load_once(entry.data()); };
  const Entry *const v = v_.data(), *const w = w_.data();
  Entry* const out = vector_.data();
  Entry* columns[Count];
  Packet less_v[Count], less_w[Count], own_u[Count], sums[Count];
  const Packet zero = pset1<Packet>(0);
  unroll<Count>([&](int c) {
    columns[c] = column(first + c);
    less_v[c] = psub(zero, load(v[first + c])), less_w[c] = psub(zero, load(w[first + c]));
    own_u[c] = load(u[first + c]), sums[c] = zero;
  });
  // Row i of the first `reach` columns. An entry on the diagonal has no mirror image.
  const auto visit_row = [&](Index i, int reach, int on_diagonal) {
    const Packet row_v = load(v[i]), row_w = load(w[i]), row_u = load(u[i]);
    Packet total = load(out[i]);
    unroll<Count>([&](int c) {
      if (c >= reach) return;
      const Packet entry = pmadd(row_v, less_w[c], pmadd(row_w, less_v[c], load(columns[c][i])));
      pstoreu(columns[c][i].data(), entry);
      total = pmadd(entry, own_u[c], total);
      if (c != on_diagonal) sums[c] = pmadd(entry, row_u, sums[c]);
    });
    pstoreu(out[i].data(), total);
  };
  unroll<Count>([&](int c) { visit_row(first + c, c + 1, c); });
  for (Index i = first + Count, size = size_; i < size; ++i) visit_row(i, Count, -1);
  unroll<Count>(
      [&](int c) { pstoreu(out[first + c].data(), padd(load(out[first + c]), sums[c])); });
}

// From above, Laguerre's iteration never passes the first eigenvalue, and a margin keeps rounding
// from doing so. It takes about five steps, or thirty at a tie.
auto EigenvectorBatch::just_above_first_value() -> Entry {
  constexpr double kMargin = 2e-14, kSettled = 5e-14;
  const auto size = static_cast<double>(size_);
  // Gershgorin's bound. The last entry of `off_` is 0, and stands for the one before the first.
  Entry x = Entry::Zero();
  for (Index i = 0; i < size_; ++i)
    x = x.max(diagonal_[i] + off_[i].abs() + off_[i > 0 ? i - 1 : size_ - 1].abs());
  x *= 1.001;
  for (int iteration = 0; iteration < 200; ++iteration) {
    // The sums of 1 / (x - eigenvalue) and of its square, from the pivots of x I - T. `slope` and
    // `bend` are a pivot's first two derivatives over itself.
    Entry sum = Entry::Zero(), squares = sum, taken = sum, slope = sum, bend = sum;
    for (Index i = 0; i < size_; ++i) {
      const Entry inverse = (x - diagonal_[i] - taken).inverse();
      bend = taken * (bend - 2 * slope.square()) * inverse;
      slope = (taken * slope + 1) * inverse;
      sum += slope;
      squares += slope.square() - bend;
      taken = off_[i].square() * inverse;
    }
    nearest_values_ = sum.square() / squares;
    const Entry spread = ((size - 1) * (size * (1 + 1e-12) * squares - sum.square())).max(0.0);
    const Entry step = size / (sum + spread.sqrt());
    // A place that has settled stays as it is, however long the others go on.
    bool moved = false;
    for (Index k = 0; k < kPacket; ++k) {
      if (!(step[k] > kSettled * x[k])) continue;
      x[k] -= step[k] - kMargin * x[k];
      moved = true;
    }
    if (!moved) break;
  }
  return x;
}

// shift * I - T is positive definite, so it needs no row exchanges.
void EigenvectorBatch::iterate_inverse(const Entry& shift) {
  Entry *const inverses = v_.data(), *const factors = w_.data(), *const x = vector_.data();
  // The eigenvector has these signs (Perron), so this start holds a good part of it.
  Entry taken = Entry::Zero(), sign = Entry::Ones();
  for (Index i = 0; i < size_; ++i) {
    inverses[i] = (shift - diagonal_[i] - taken).max(kEpsilon * shift).inverse();
    factors[i] = off_[i] * inverses[i];
    taken = off_[i] * factors[i];
    x[i] = sign;
    sign *= sign_of(off_[i]);
  }
  for (int step = 0; step < 2; ++step) {
    for (Index i = 1; i < size_; ++i) x[i] += factors[i - 1] * x[i - 1];
    Entry later = Entry::Zero();
    for (Index i = size_ - 1; i >= 0; --i) x[i] = later = x[i] * inverses[i] + factors[i] * later;
  }
}

void EigenvectorBatch::reflect_back() {
  Entry* const x = vector_.data();
  for (Index j = size_ - 2; j >= 0; --j) {
    const Entry* const u = column(j);
    const Entry along = sum_of_products(u, x, j + 1, size_);
    for (Index i = j + 1, size = size_; i < size; ++i) x[i] -= along * u[i];
  }
  const Entry scale = sum_of_products(x, x, 0, size_).sqrt().inverse();
  for (Entry& entry : vector_) entry *= scale;
}

}  // namespace latentcv
