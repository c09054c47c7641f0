#include "pls/rank_one.hpp"

#include <cmath>

#include "linalg/gemm.hpp"
#include "support/packets.hpp"

namespace latentcv {
namespace {

// A unit vector cannot settle more closely than this.
constexpr double kSmallestTolerance = 1e-14;

// The weight of a masked cell, which is asked to be 0. Without it, the product could grow without
// bound under the mask.
constexpr double kMaskedWeight = 0.01;

using ConstMap = Eigen::Map<const Matrix>;

// Writes the `size` values of `in` once for each of the `count` factors, times that factor.
void scaled_copies(const double* factors, Index count, const double* in, Index size, double* out) {
  using namespace simd;
  for (Index i = 0; i < count; ++i, out += size) {
    if (size < kPacket) {
      for (Index k = 0; k < size; ++k) out[k] = factors[i] * in[k];
      continue;
    }
    const Packet factor = all(factors[i]);
    const auto copy = [&](Index k) { pstoreu(out + k, pmul(factor, ploadu<Packet>(in + k))); };
    for (Index k = 0; k + kPacket < size; k += kPacket) copy(k);
    copy(size - kPacket);
  }
}

// In C order.
void outer_product(std::span<const Vector> modes, Vector& product) {
  if (modes.size() < 2) {
    product = modes.empty() ? Vector::Ones(1) : modes[0];
    return;
  }
  Vector several;
  if (modes.size() > 2) outer_product(modes.subspan(1), several);
  const Vector& later = modes.size() > 2 ? several : modes[1];
  product.resize(modes[0].size() * later.size());
  scaled_copies(modes[0].data(), modes[0].size(), later.data(), later.size(), product.data());
}

// A column per index of `mode`.
Matrix unfold(const Vector& values, std::span<const Index> shape, Index mode) {
  const Index extent = shape[mode];
  const Index after =
      std::accumulate(shape.begin() + mode + 1, shape.end(), Index{1}, std::multiplies());
  Matrix unfolded(values.size() / extent, extent);
  for (Index before = 0; before * after < unfolded.rows(); ++before) {
    unfolded.middleRows(before * after, after) =
        ConstMap(values.data() + before * extent * after, after, extent);
  }
  return unfolded;
}

// The first and the last mode are the two sides of matrices that need no copy.
std::vector<Vector> leading_vectors(const Vector& values, std::span<const Index> shape) {
  const auto matrix = [&](Index rows) {
    return ConstMap(values.data(), rows, values.size() / rows);
  };
  std::vector<Vector> modes{leading_right(matrix(values.size() / shape[0])).vector};
  for (Index mode = 1; mode + 1 < std::ssize(shape); ++mode)
    modes.push_back(leading_right(unfold(values, shape, mode)).vector);
  modes.push_back(leading_singular_pair(matrix(shape.back())).left);
  return modes;
}

// One sweep of weighted least squares, in which each vector follows from the newest of the others.
void masked_sweep(const Vector& values, const Vector& weights, std::vector<Vector>& modes) {
  Vector rest, rest_weights, later;
  for (Index j = 0; j < std::ssize(modes); ++j) {
    const Vector &left = j == 0 ? values : rest, &left_weights = j == 0 ? weights : rest_weights;
    const Index extent = modes[j].size(), others = left.size() / extent;
    const ConstMap slab(left.data(), others, extent), counts(left_weights.data(), others, extent);
    outer_product(std::span(modes).subspan(j + 1), later);
    const Vector next =
        (slab.transpose() * later).cwiseQuotient(counts.transpose() * later.cwiseAbs2());
    if (next.norm() > 0) modes[j] = next.normalized();
    if (j + 1 == std::ssize(modes)) return;
    rest = (slab * modes[j]).eval();
    rest_weights = (counts * modes[j].cwiseAbs2()).eval();
  }
}

// The vectors of all the modes, end to end, and the room to improve them. A sweep is short and
// there may be hundreds, so everything is allocated once, and padded with zeros to whole packets.
class Sweeper {
 public:
  Sweeper(const Vector& values, std::span<const Vector> start) {
    Index size = values.size(), length = 0;
    for (const Vector& vector : start) {
      const Index others = size / vector.size();
      const Index stride = modes_.empty() ? padded(others) : others;
      modes_.push_back({length, vector.size(), others, stride,
                        Vector::Zero(stride * vector.size() + kPacket),
                        Vector::Zero(padded(others))});
      length += padded(vector.size());
      size = others;
    }
    Mode& first = modes_.front();
    Eigen::Map<Matrix>(first.array.data(), first.stride, first.extent).topRows(first.others) =
        ConstMap(values.data(), first.others, first.extent);
    modes_.back().later[0] = 1;
    vectors_.setZero(length);
    zeros_.setZero(first.stride);
    for (std::size_t j = 0; j < start.size(); ++j) vector(j) = start[j];
  }

  Index length() const { return vectors_.size(); }
  VectorMap vector(std::size_t j) { return {&vectors_[modes_[j].start], modes_[j].extent}; }

  void leap(double times, const Vector& step) {
    vectors_ += times * step;
    for (std::size_t j = 0; j < modes_.size(); ++j) vector(j).normalize();
  }

  // Updates each vector in turn from the newest values of the others, and returns the largest move.
  // `step` gets the moves.
  double sweep(Vector& step) {
    for (std::size_t j = modes_.size() - 1; j > 0; --j) {
      const Mode& mode = modes_[j];
      scaled_copies(&vectors_[mode.start], mode.extent, mode.later.data(), mode.others,
                    modes_[j - 1].later.data());
    }
    double moved = 0;
    for (std::size_t j = 0; j < modes_.size(); ++j) {
      const Mode& mode = modes_[j];
      double* const own = &vectors_[mode.start];
      moved = std::max(moved, update(mode, own, &step[mode.start]));
      if (j + 1 < modes_.size()) contract(mode, own, modes_[j + 1].array.data());
    }
    return std::sqrt(moved);
  }

 private:
  struct Mode {
    Index start, extent, others, stride;
    Vector array;  // The values contracted with the earlier vectors, a column for each index.
    Vector later;  // The outer product of the later vectors.
  };

  // out = array * vector.
  static void contract(const Mode& mode, const double* vector, double* out) {
    using namespace simd;
    const Index extent = mode.extent, stride = mode.stride, others = mode.others;
    const double* const array = mode.array.data();
    for (Index i = 0; i < others; i += kPacket) {
      Packet sum = all(0);
      for (Index k = 0; k < extent; ++k)
        sum = pmadd(ploadu<Packet>(array + k * stride + i), all(vector[k]), sum);
      pstoreu(out + i, sum);
    }
  }

  // out = array' * later, with zeros in its padding.
  void correlate(const Mode& mode, double* out) const {
    using namespace simd;
    const Index extent = mode.extent, others = mode.others;
    const double* const later = mode.later.data();
    for (Index first = 0; first < extent; first += kPacket) {
      PacketSquare sums;
      const double* columns[kPacket];
      unroll<kPacket>([&](int k) {
        sums.packet[k] = all(0);
        columns[k] = first + k < extent ? &mode.array[(first + k) * mode.stride] : zeros_.data();
      });
      for (Index i = 0; i < others; i += kPacket) {
        const Packet factors = load_once(later + i);
        unroll<kPacket>([&](int k) {
          sums.packet[k] = pmadd(ploadu<Packet>(columns[k] + i), factors, sums.packet[k]);
        });
      }
      pstoreu(out + first, sum_each(sums));
    }
  }

  // Returns the squared length of the move.
  double update(const Mode& mode, double* own, double* move) const {
    using namespace simd;
    const Index length = padded(mode.extent);
    correlate(mode, move);
    const double norm = std::sqrt(row_dot(move, move, length));
    // A start that is orthogonal to the array keeps its vector, and the others move it on.
    if (!(norm > 0)) return 0;
    const Packet inverse = all(1 / norm);
    Packet squares = all(0);
    for (Index i = 0; i < length; i += kPacket) {
      const Packet next = pmul(ploadu<Packet>(move + i), inverse),
                   change = psub(next, ploadu<Packet>(own + i));
      pstoreu(own + i, next);
      pstoreu(move + i, change);
      squares = pmadd(change, change, squares);
    }
    return predux(squares);
  }

  std::vector<Mode> modes_;
  Vector vectors_, zeros_;
};

// How many times `step` the sweeps have yet to go along it, or 0 if that cannot be told. On noisy
// arrays they creep along a line for hundreds of steps, whose sum is geometric (Aitken). The reach
// is short and the line must be straight, as a bolder leap can end at another optimum.
double steps_ahead(const Vector& step, const Vector& before) {
  constexpr double kReach = 1e-2, kBend = 1e-2, kRounding = 1e-12;
  const double length = step.norm();
  if (length < kRounding || length > kReach) return 0;
  const double rate = step.dot(before) / before.squaredNorm();
  if (!(rate > 0)) return 0;
  if ((step - rate * before).norm() > kBend * length) return 0;
  return rate < 1 ? std::min(kReach / length, rate / (1 - rate)) : kReach / length;
}

// Alternating least squares from the vectors in `found`. It always ends on a plain sweep.
void refine(const Vector& values, Index most_sweeps, double tolerance, RankOne& found, Team& team) {
  Sweeper sweeper(values, found.modes);
  Vector step = Vector::Zero(sweeper.length()), before = step;
  double moved = 1;
  for (; found.sweeps < most_sweeps && !(moved < tolerance); ++found.sweeps) {
    if (const double ahead = steps_ahead(step, before); ahead > 0) {
      sweeper.leap(ahead, step);
      step.setZero();
    }
    // Reading the clock takes as long as a good part of a small sweep.
    if (values.size() > 10'000 || found.sweeps % 64 == 63) team.checkpoint();
    before.swap(step);
    moved = sweeper.sweep(step);
  }
  for (std::size_t j = 0; j < found.modes.size(); ++j) found.modes[j] = sweeper.vector(j);
  found.converged = moved < std::max(tolerance, kSmallestTolerance);
}

}  // namespace

RankOne rank_one(SingularPair pair) {
  RankOne found{std::vector<Vector>(2)};
  found.modes[0] = std::move(pair.right);
  found.modes[1] = std::move(pair.left);
  return found;
}

RankOne rank_one(const Vector& values, std::span<const Index> shape, Index most_sweeps,
                 double tolerance, Team& team) {
  RankOne found;
  if (shape.size() == 1) {
    found.modes = {values.normalized()};
  } else if (shape.size() == 2) {
    found = rank_one(leading_singular_pair(ConstMap(values.data(), shape[1], shape[0])));
  } else {
    found.modes = leading_vectors(values, shape);
    refine(values, most_sweeps, tolerance, found, team);
  }
  return found;
}

void masked_product(std::span<const Vector> modes, std::span<const Index> masked, Vector& product) {
  outer_product(modes, product);
  for (const Index cell : masked) product[cell] = 0;
  if (!masked.empty()) product.normalize();
}

RankOne masked_rank_one(const Vector& values, std::span<const Index> shape,
                        std::span<const Index> masked, Index most_sweeps, double tolerance,
                        Team& team) {
  if (masked.empty() || shape.size() == 1)
    return rank_one(values, shape, most_sweeps, tolerance, team);
  // Two modes have their leading vectors from a single decomposition.
  RankOne found{shape.size() == 2 ? rank_one(values, shape, 0, 0, team).modes
                                  : leading_vectors(values, shape)};
  Vector weights = Vector::Ones(values.size()), before = Vector::Zero(values.size()), product;
  for (const Index cell : masked) weights[cell] = kMaskedWeight;
  double moved = 1;
  for (; found.sweeps < most_sweeps && !(moved < tolerance); ++found.sweeps) {
    team.checkpoint();
    masked_sweep(values, weights, found.modes);
    masked_product(found.modes, masked, product);
    moved = (product - before).norm();
    before.swap(product);
  }
  found.converged = moved < std::max(tolerance, kSmallestTolerance);
  return found;
}

}  // namespace latentcv
