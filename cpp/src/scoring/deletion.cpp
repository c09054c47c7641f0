#include "scoring/deletion.hpp"

#include <cmath>

namespace latentcv {
namespace {

// For each row, the sum of `values` over the rows ranked above it, less that over those below it.
Vector above_less_below(const Ranking& ranking, const Vector& values) {
  Vector differences(values.size());
  double above = values.sum(), below = 0;
  ranking.for_each_run([&](Ranking::Run run) {
    double own = 0;
    for (const auto& item : run) own += values[item.position];
    above -= own;
    for (const auto& item : run) differences[item.position] = above - below;
    below += own;
  });
  return differences;
}

// For each row, the others that are on the same side of it in both rankings, less those that are
// on opposite sides. `ranks` are the centred ranks of the second.
Vector concordances(const Ranking& first, const Vector& ranks) {
  const Index count = ranks.size();
  // Fenwick's tree counts the rows passed so far, by a place from 1 that tied rows share.
  Codes tree(count + 1);
  const auto place = [&](Code row) { return static_cast<Index>(ranks[row] + count / 2.0) + 1; };
  const auto up_to = [&](Index last) {
    Index sum = 0;
    for (; last > 0; last &= last - 1) sum += tree[last];
    return sum;
  };
  Vector sums = -2 * ranks;
  Index passed = 0;
  const auto subtract_passed = [&](Ranking::Run run) {
    for (const auto& [value, row] : run)
      sums[row] -= static_cast<double>(passed - up_to(place(row)) - up_to(place(row) - 1));
  };
  first.for_each_run([&](Ranking::Run run) {
    subtract_passed(run);
    for (const auto& [value, row] : run) {
      for (Index node = place(row); node <= count; node += node & -node) ++tree[node];
    }
    passed += std::ssize(run);
    subtract_passed(run);
  });
  return sums;
}

// For each row, the sum of squares of the others' centred ranks once it is gone.
Eigen::ArrayXd squares_without_rows(const Ranking& ranking, const Vector& ranks) {
  Eigen::ArrayXd squares =
      ranks.squaredNorm() - ranks.array().square() - above_less_below(ranking, ranks).array();
  ranking.for_each_run([&](Ranking::Run run) {
    for (const auto& item : run) squares[item.position] += (ranks.size() - std::ssize(run)) / 4.0;
  });
  return squares;
}

}  // namespace

// Deleting a unit removes the pairs of each of its rows, which counts twice those that lie within
// it. One pass up the ranks finds both.
JackknifeScores area_without_units(const Ranking& ranking, const std::vector<char>& is_positive,
                                   Rows unit_of, Index units) {
  struct Counts {
    double positives = 0, negatives = 0, wins = 0;
  };
  std::vector<Counts> own(units);
  Counts all;
  const auto positives = static_cast<double>(std::ranges::count(is_positive, 1));
  // A tie counts half, so each run is visited before and after its rows are counted.
  const auto add_half_wins = [&](Ranking::Run run) {
    for (const auto& [value, i] : run) {
      Counts& unit = own[unit_of[i]];
      const double positive = is_positive[i];
      unit.wins += (positive * (all.negatives - unit.negatives) +
                    (1 - positive) * (positives - all.positives)) /
                   2;
      all.wins += positive * all.negatives / 2;
    }
  };
  ranking.for_each_run([&](Ranking::Run run) {
    add_half_wins(run);
    for (const auto& [value, i] : run) {
      for (Counts* counts : {&all, &own[unit_of[i]]}) {
        counts->positives += is_positive[i];
        counts->negatives += !is_positive[i];
      }
    }
    add_half_wins(run);
  });
  JackknifeScores area{ratio(all.wins, all.positives * all.negatives), Vector(units)};
  for (Index g = 0; g < units; ++g) {
    area.without[g] = ratio(all.wins - own[g].wins, (all.positives - own[g].positives) *
                                                        (all.negatives - own[g].negatives));
  }
  return area;
}

// Deleting a row moves the centred rank of every other by a half towards it.
Vector correlation_without_rows(const Ranking& first, const Ranking& second) {
  const Vector a = first.centred_ranks(), b = second.centred_ranks();
  const Eigen::ArrayXd products =
      a.dot(b) - a.array() * b.array() -
      (above_less_below(second, a) + above_less_below(first, b)).array() / 2 +
      concordances(first, b).array() / 4;
  const Eigen::ArrayXd scales =
      (squares_without_rows(first, a) * squares_without_rows(second, b)).sqrt();
  return products.binaryExpr(scales, [](double top, double bottom) { return ratio(top, bottom); });
}

}  // namespace latentcv
