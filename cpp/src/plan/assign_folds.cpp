#include "plan/assign_folds.hpp"

#include <algorithm>
#include <tuple>

#include "latentcv/folds.hpp"
#include "support/buckets.hpp"

namespace latentcv {
namespace {

// The position carries over from one stratum to the next, which keeps the folds' sizes even.
void assign_rows(Rows strata, Random& random, FoldAssignment& assigned) {
  const Index rows = std::ssize(assigned.folds);
  Codes order = strata.empty() ? first_codes(rows) : Codes();
  if (strata.empty()) {
    random.shuffle(order);
  } else {
    const Buckets members(strata);
    order.reserve(rows);
    for (Index stratum = 0; stratum < members.size(); ++stratum) {
      order.insert(order.end(), members[stratum].begin(), members[stratum].end());
      random.shuffle(std::span(order).last(members[stratum].size()));
    }
  }
  Code fold = 0;
  for (Code row : order) {
    assigned.folds[row] = fold;
    if (++fold == assigned.count) fold = 0;
  }
}

// Each group goes to the fold that has least of its strata, and then fewest rows.
void assign_groups(const Buckets& members, Codes order, Rows strata, bool by_size, Random& random,
                   Team& team, FoldAssignment& assigned) {
  const auto stratum_of = [&](Code row) { return strata.empty() ? 0 : strata[row]; };
  const Index n_strata = std::max<Index>(1, count_codes(strata));
  std::vector<double> totals(n_strata);
  for (Code row = 0; row < std::ssize(assigned.folds); ++row) ++totals[stratum_of(row)];

  // Rare strata and large groups go first. Sizes are jittered so that repeats differ.
  std::vector<std::tuple<double, Code, double>> keys(members.size());
  for (Code group : order) {
    std::pair<double, Code> rarest(std::numeric_limits<double>::infinity(), 0);
    for (Code row : members[group])
      rarest = std::min(rarest, {totals[stratum_of(row)], stratum_of(row)});
    keys[group] = {rarest.first, rarest.second,
                   -(1 + random.uniform()) * (by_size ? std::ssize(members[group]) : 1)};
  }
  std::ranges::stable_sort(order, [&](Code a, Code b) { return keys[a] < keys[b]; });

  // Whole-number loads, so that no platform's rounding can change a fold.
  Array<Index> held({n_strata, assigned.count});
  std::vector<Index> sizes(assigned.count), crowding(assigned.count);
  for (Code group : order) {
    if (assigned.count > 100) team.checkpoint();
    std::ranges::fill(crowding, 0);
    for (Code row : members[group]) {
      const Index* present = held[stratum_of(row)];
      const Index rarity = (Index{1} << 31) / static_cast<Index>(totals[stratum_of(row)]);
      for (Index fold = 0; fold < assigned.count; ++fold) crowding[fold] += present[fold] * rarity;
    }
    Code best = 0;
    for (Code fold = 1; fold < assigned.count; ++fold) {
      if (std::tie(crowding[fold], sizes[fold]) < std::tie(crowding[best], sizes[best]))
        best = fold;
    }
    for (Code row : members[group]) {
      assigned.folds[row] = best;
      ++held[stratum_of(row)][best];
      ++sizes[best];
    }
  }
}

}  // namespace

FoldAssignment assign_folds(Index rows, Index count, Rows groups, Rows strata, Random random,
                            Team& team, bool by_size) {
  require(count >= 2, "Cross-validation needs at least 2 folds.");
  const Buckets members(groups);
  Codes present;
  for (Code group = 0; group < members.size(); ++group) {
    if (!members[group].empty()) present.push_back(group);
  }
  const Index units = groups.empty() ? rows : std::ssize(present);
  FoldAssignment assigned{first_codes(rows), std::min(count, units), units};
  if (count >= units) {
    for (Code fold = 0; fold < std::ssize(present); ++fold) {
      for (Code row : members[present[fold]]) assigned.folds[row] = fold;
    }
  } else if (units == rows) {
    assign_rows(strata, random, assigned);
  } else {
    assign_groups(members, std::move(present), strata, by_size, random, team, assigned);
  }
  return assigned;
}

Codes make_folds(Index rows, Index count, Rows groups, Rows strata, std::uint64_t seed) {
  require(rows >= 1 && rows <= std::numeric_limits<Code>::max(), "Folds need 1 to 2^31 - 1 rows.");
  for (Rows codes : {groups, strata}) {
    require(codes.empty() || (std::ssize(codes) == rows && *std::ranges::min_element(codes) >= 0),
            "groups and strata need one code, counted from 0, per row.");
  }
  Team team(1, {});
  return assign_folds(rows, count, groups, strata, Random(seed, {0, 0}), team).folds;
}

}  // namespace latentcv
