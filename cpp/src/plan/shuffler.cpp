#include <map>

#include "plan/plan.hpp"
#include "support/buckets.hpp"
#include "support/random.hpp"

namespace latentcv {
namespace {

// For each row, the row whose data it receives.
Codes donors(const Dataset& data, Scheme scheme, Random random) {
  Codes donor = first_codes(data.rows);
  if (scheme == Scheme::rows) {
    random.shuffle(donor);
    return donor;
  }
  const Buckets members(data.groups);
  if (scheme == Scheme::within_groups) {
    for (Index group = 0; group < members.size(); ++group) {
      Codes rows(members[group].begin(), members[group].end());
      random.shuffle(rows);
      for (Index i = 0; i < std::ssize(rows); ++i) donor[members[group][i]] = rows[i];
    }
    return donor;
  }
  std::map<std::size_t, Codes> exchangeable;
  for (Code group = 0; group < members.size(); ++group) {
    const std::size_t size = members[group].size();
    if (size > 0) exchangeable[scheme == Scheme::blocks ? size : 0].push_back(group);
  }
  for (const auto& [size, groups] : exchangeable) {
    Codes sources = groups;
    random.shuffle(sources);
    for (Index g = 0; g < std::ssize(groups); ++g) {
      const Rows to = members[groups[g]], from = members[sources[g]];
      for (Index i = 0; i < std::ssize(to); ++i) donor[to[i]] = from[size > 0 ? i : 0];
    }
  }
  return donor;
}

}  // namespace

Shuffler::Shuffler(const Dataset& data, const Options& options, bool nested, Scheme scheme)
    : data_(data),
      options_(options),
      nested_(nested),
      scheme_(scheme),
      plan_(std::make_shared<Plan>(make_plan(data, options, nested))) {
  require(data.responses > 0, "A permutation test needs a y.");
  require(data.groups.empty() == (scheme == Scheme::rows),
          "Rows are exchanged only without groups, and the other schemes need groups.");
  // Folds made from the response must travel with it, or the test rejects too often. Ours see only
  // a group's mix of strata, which shuffling within it leaves alone.
  const bool given = options.outer.splitter || (nested && options.inner.splitter);
  const bool follow_response = given || (!data.strata.empty() && scheme != Scheme::within_groups);
  (scheme == Scheme::groups || options.splits_by_x ? rebuilds_ : moves_x_) = follow_response;
}

bool Shuffler::calls_splitter() const {
  return rebuilds_ && (options_.outer.splitter || options_.inner.splitter);
}

Draw Shuffler::draw(Index index) const {
  Codes donor = donors(data_, scheme_, Random(options_.seed, {2, index}));
  if (moves_x_) return {plan_, std::move(donor), {}};
  auto plan =
      rebuilds_ ? std::make_shared<const Plan>(make_plan(data_, options_, nested_, donor)) : plan_;
  return {std::move(plan), {}, std::move(donor)};
}

}  // namespace latentcv
