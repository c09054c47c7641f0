#pragma once

#include "data/table.hpp"

namespace latentcv {

/// Vectors of one length, interleaved in strips so that a product takes a strip at a time.
class Slots {
 public:
  /// All zeros. A `lone` vector is contiguous, and meets X in place.
  Slots(Index count, Index length, bool lone = false);

  Index count() const { return count_; }
  Index length() const { return length_; }
  /// Entry i of a vector is at [i * stride()].
  Index stride() const { return values.rows(); }
  double* vector(Index slot) { return &values(slot % stride(), slot / stride() * length_); }
  auto map(Index slot) {
    return Eigen::Map<Vector, 0, Eigen::InnerStride<>>(vector(slot), length_,
                                                       Eigen::InnerStride<>(stride()));
  }
  bool lone() const { return lone_; }

  /// The strips, side by side.
  Matrix values;

 private:
  Index count_, length_;
  bool lone_;
};

/// Runs `use` on each slot, giving a thread whole strips so that none share a cache line.
template <class Use>
void for_slots(const Slots& slots, Team& team, const Use& use) {
  const Index height = slots.stride();
  team.parallel_for(
      ceil_div(slots.count(), height),
      [&](Index strip) {
        for (Index slot = strip * height; slot < std::min(slots.count(), (strip + 1) * height);
             ++slot)
          use(slot);
      },
      1e-9 * slots.values.size());
}

// Products of a shifted table X with every vector of some slots. X is read once.

Slots times(const Shifted& x, const Slots& variables, Team& team);
Slots transposed_times(const Shifted& x, const Slots& samples, Team& team);
/// X' w and (X o X)' w.
std::pair<Slots, Slots> column_sums(const Shifted& x, const Slots& weights, Team& team);
/// X diag(scales) X' samples, with scales of its own for each vector.
Slots scaled_square_times(const Shifted& x, const Slots& scales, const Slots& samples, Team& team);

}  // namespace latentcv
