#include "plan/plan.hpp"

#include <set>

#include "plan/assign_folds.hpp"
#include "support/buckets.hpp"

namespace latentcv {
namespace {

// Sharing inner folds between outer ones lets one pass over a tall X serve every fit, but leaves
// them uneven by a few rows. That matters only when cells are small.
constexpr Index kUnitsPerCell = 10;

Codes pick(Rows codes, Rows rows) {
  Codes picked;
  if (codes.empty()) return picked;
  picked.reserve(rows.size());
  for (Code row : rows) picked.push_back(codes[row]);
  return picked;
}

bool tests_every_row(const Codes& labels) {
  return std::ranges::all_of(labels, [](Code label) { return label >= 0; });
}

// Whether the partitions are those of a repeated k-fold splitter.
bool are_repeats(std::span<const Codes> partitions) {
  return partitions.size() == 1 || std::ranges::all_of(partitions, tests_every_row);
}

// The partitions as one repeat, after `before` splits. If row i is tested t_i times, N in all, the
// mean of J fold scores has the variance of N^2 / sum t^2 rows rather than of N, and the folds
// agree by the share of rows that two of them have in common, (sum t^2 - N) / (N (J - 1)).
Repeat as_repeat(std::span<const Codes> partitions, Index before) {
  Index folds = 0;
  for (const Codes& labels : partitions) folds += count_codes(labels);
  if (partitions.size() == 1) return {before + folds};
  Vector times = Vector::Zero(std::ssize(partitions[0]));
  for (const Codes& labels : partitions) {
    for (Index row = 0; row < times.size(); ++row) times[row] += labels[row] >= 0;
  }
  const double retests = times.squaredNorm() / times.sum();
  const double shared = (retests - 1) / static_cast<double>(folds - 1);
  return {before + folds, shared < 1 ? retests / (1 - shared) : kNaN};
}

// Calls `use` with the partitions of each repeat.
template <class Use>
void for_each_repeat(std::span<Codes> partitions, const Use& use) {
  const std::size_t size = are_repeats(partitions) ? 1 : partitions.size();
  for (std::size_t first = 0; first < partitions.size(); first += size)
    use(partitions.subspan(first, size));
}

class Planner {
 public:
  Planner(const Dataset& data, const Options& options, bool nested, Team& team, Rows responses)
      : data_(data),
        options_(options),
        nested_(nested),
        team_(team),
        responses_(responses.empty() ? first_codes(data.rows)
                                     : Codes(responses.begin(), responses.end())),
        strata_(pick(data.strata, responses_)) {}

  Plan make() && {
    require(options_.repeats >= 1, "repeats must be at least 1.");
    plan_.outer_repeats.clear();
    const Codes rows = first_codes(data_.rows);
    for (repeat_ = 0; repeat_ < options_.repeats; ++repeat_) {
      Codes shared;
      std::vector<Codes> partitions;
      if (options_.outer.splitter) {
        partitions = ask(options_.outer, rows, -1);
        if (repeat_ == 0) check_size(as_repeat(partitions, 0).end, std::ssize(partitions));
      } else {
        FoldAssignment outer = assign_outer();
        require(outer.count >= 2, "Cross-validation needs at least 2 rows, in different groups.");
        if (repeat_ == 0) check_size(outer.count, 1);
        shared = shared_inner_folds(outer);
        partitions.push_back(std::move(outer.folds));
      }
      for_each_repeat(partitions, [&](std::span<Codes> own) {
        const Repeat repeat = as_repeat(own, std::ssize(plan_.outer_starts));
        for (Codes& labels : own) add_outer(std::move(labels), shared);
        plan_.outer_repeats.push_back(repeat);
      });
    }
    plan_.outer_starts.push_back(std::ssize(plan_.splits));
    return std::move(plan_);
  }

 private:
  // Given the outer splits and partitions of one repeat.
  void check_size(Index outer, Index partitions) const {
    const double repeats = static_cast<double>(options_.repeats);
    const Index units = data_.groups.empty() ? data_.rows : count_codes(data_.groups);
    const double inner = nested_ ? static_cast<double>(std::min(options_.inner.count, units)) : 0;
    const double splits = repeats * outer * (1 + inner);
    require_memory(4 * repeats * (nested_ ? outer : partitions) * data_.rows + 200 * splits,
                   "The folds of this run", "Use fewer folds or repeats.");
    require(splits < 2e9, "This run has over 2e9 splits. Use fewer folds or repeats.");
  }

  // With few groups the even partitions are few, and a repeat must not run one again if it can help
  // it.
  FoldAssignment assign_outer() {
    constexpr Index kEvenTries = 8, kTries = 40, kFewUnits = 100;
    for (Index attempt = 0;; ++attempt) {
      FoldAssignment assigned =
          assign_folds(data_.rows, options_.outer.count, data_.groups, strata_,
                       attempt == 0 ? Random(options_.seed, {0, repeat_})
                                    : Random(options_.seed, {0, repeat_, attempt}),
                       team_, attempt < kEvenTries);
      if (options_.repeats == 1 || assigned.units > kFewUnits || assigned.count == assigned.units ||
          attempt == kTries)
        return assigned;
      Codes first_rows(assigned.count, -1);
      std::uint64_t hash = 0;
      for (Code row = 0; row < data_.rows; ++row) {
        Code& first = first_rows[assigned.folds[row]];
        if (first < 0) first = row;
        hash = Random::mix(hash + first + 1);
      }
      if (assigned_before_.insert(hash).second) return assigned;
    }
  }

  // Groups assigned cell by cell can put all that is left of a rare stratum in one inner fold.
  bool has_rare_groups(Index cells) const {
    if (data_.groups.empty() || strata_.empty()) return false;
    const Buckets members(strata_);
    for (Index stratum = 0; stratum < members.size(); ++stratum) {
      std::set<Code> groups;
      for (Code row : members[stratum]) {
        if (std::ssize(groups) < cells) groups.insert(data_.groups[row]);
      }
      if (!groups.empty() && std::ssize(groups) < cells) return true;
    }
    return false;
  }

  Codes shared_inner_folds(const FoldAssignment& outer) {
    plan_.shares_inner_labels = nested_ && !options_.inner.splitter && options_.inner.count >= 2 &&
                                outer.units / kUnitsPerCell / outer.count >= options_.inner.count &&
                                count_codes(strata_) <= data_.rows / outer.count &&
                                !has_rare_groups(outer.count * options_.inner.count);
    if (!plan_.shares_inner_labels) return {};
    Codes cells = outer.folds;
    for (Index row = 0; row < std::ssize(strata_); ++row) cells[row] += strata_[row] * outer.count;
    return assign_folds(data_.rows, options_.inner.count, data_.groups, cells,
                        Random(options_.seed, {1, repeat_, -1}), team_)
        .folds;
  }

  std::vector<Codes> ask(const Folds& folds, Rows rows, Code outer) const {
    std::vector<Codes> partitions = folds.splitter(rows, responses_, repeat_, outer);
    require(!partitions.empty(), "A splitter gave no folds.");
    for (const Codes& labels : partitions) {
      require(labels.size() == rows.size(), "A splitter must give one label per row.");
      require(count_codes(labels) >= 1 && count_codes(labels) <= std::ssize(rows),
              "A splitter gave a split with no test rows.");
      const Buckets members(labels);
      Index usable = 0;
      for (Code label : labels) {
        require(label >= 0 || label == kTrainOnly || label == kUnused,
                "A splitter gave an unknown label.");
        usable += label != kUnused;
      }
      for (Index fold = 0; fold < members.size(); ++fold) {
        require(!members[fold].empty(), "A splitter gave a split with no test rows.");
        require(std::ssize(members[fold]) < usable,
                "A splitter gave a split with no training rows.");
      }
    }
    return partitions;
  }

  Code keep(Codes labels) {
    plan_.partitions.push_back(std::move(labels));
    return static_cast<Code>(plan_.partitions.size() - 1);
  }

  void open_outer(Code partition, Code fold) {
    const auto outer = static_cast<Code>(plan_.outer_starts.size());
    plan_.outer_starts.push_back(std::ssize(plan_.splits));
    plan_.splits.push_back({partition, fold, static_cast<Code>(plan_.repeats()), outer, -1});
  }

  void add_inner(Code partition) {
    team_.checkpoint();
    const Index count = count_codes(plan_.partitions[partition]);
    for (Code fold = 0; fold < count; ++fold) {
      const Split last = plan_.splits.back();
      plan_.splits.push_back({partition, fold, last.repeat, last.outer, last.inner + 1});
    }
  }

  void add_outer(Codes labels, const Codes& shared) {
    const Index count = count_codes(labels);
    if (!nested_) {
      team_.checkpoint();
      const Code partition = keep(std::move(labels));
      for (Code fold = 0; fold < count; ++fold) open_outer(partition, fold);
      return;
    }
    for (Code fold = 0; fold < count; ++fold) {
      Codes roles(data_.rows);
      if (shared.empty()) {
        add_nested(labels, fold, std::move(roles));
        continue;
      }
      for (Index row = 0; row < data_.rows; ++row)
        roles[row] = labels[row] == fold ? kOuterTest : shared[row];
      const Code partition = keep(std::move(roles));
      open_outer(partition, kOuterTest);
      add_inner(partition);
      plan_.inner_repeats.push_back({{plan_.splits.back().inner + 1}});
    }
  }

  void add_nested(const Codes& labels, Code fold, Codes roles) {
    Codes train;
    for (Code row = 0; row < data_.rows; ++row) {
      if (trains(labels[row], fold)) train.push_back(row);
      roles[row] = labels[row] == fold         ? kOuterTest
                   : trains(labels[row], fold) ? kTrainOnly
                                               : kUnused;
    }
    const auto outer = static_cast<Code>(plan_.outer_starts.size());
    std::vector<Codes> inner;
    if (options_.inner.splitter) {
      inner = ask(options_.inner, train, outer);
    } else {
      FoldAssignment assigned =
          assign_folds(std::ssize(train), options_.inner.count, pick(data_.groups, train),
                       pick(strata_, train), Random(options_.seed, {1, repeat_, outer}), team_);
      if (assigned.count < 2) {
        throw std::invalid_argument(
            "Outer fold " + std::to_string(outer) +
            " trains on a single row or group, which the inner loop cannot split. Use more outer "
            "folds, or a single candidate.");
      }
      inner.push_back(std::move(assigned.folds));
    }
    // The outer split shares a partition with its inner folds if they use all its training rows.
    const bool joined = std::ranges::find(inner[0], kUnused) == inner[0].end();
    open_outer(joined ? static_cast<Code>(plan_.partitions.size()) : keep(roles), kOuterTest);
    std::vector<Repeat>& repeats = plan_.inner_repeats.emplace_back();
    for_each_repeat(inner, [&](std::span<Codes> own) {
      repeats.push_back(as_repeat(own, plan_.splits.back().inner + 1));
      for (const Codes& folds : own) {
        for (Index i = 0; i < std::ssize(train); ++i) roles[train[i]] = folds[i];
        add_inner(keep(roles));
      }
    });
  }

  const Dataset& data_;
  const Options& options_;
  bool nested_;
  Team& team_;
  Codes responses_;
  Codes strata_;
  Code repeat_ = 0;  // Counts `Options::repeats`, each of which a splitter may turn into several.
  std::set<std::uint64_t> assigned_before_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const Dataset& data, const Options& options, bool nested, Team& team,
               Rows responses) {
  return Planner(data, options, nested, team, responses).make();
}

Plan whole_plan(Index rows) {
  return {{Codes(rows, kTrainOnly)}, {Split{.fold = kOuterTest}}, {0, 1}};
}

}  // namespace latentcv
