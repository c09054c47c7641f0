#include "scoring/score_table.hpp"

#include <cmath>

#include "scoring/deletion.hpp"

namespace latentcv {
namespace {

// A prediction, cut down to some of its rows. Its sums of squares leave the others out already.
Prediction at_places(const Prediction& whole, const Codes& places) {
  Prediction part = whole;
  for (Matrix* table : {&part.values, &part.scores}) {
    if (table->size() == 0) continue;
    for (Index i = 0; i < std::ssize(places); ++i) table->row(i) = table->row(places[i]);
    table->conservativeResize(std::ssize(places), Eigen::NoChange);
  }
  if (part.labels.empty()) return part;
  part.labels.resize(places.size());
  for (std::size_t i = 0; i < places.size(); ++i) part.labels[i] = whole.labels[places[i]];
  return part;
}

}  // namespace

// One candidate's results in a run of folds, scored together or with one fold left out.
class ScoreTable::Pool {
 public:
  Pool(const ScoreTable& score_table, Index candidate, Index first, Index last,
       const Ranking* observed = nullptr)
      : score_table_(score_table),
        scorer_(score_table.scorer_),
        candidate_(candidate),
        first_(first),
        last_(last),
        observed_(observed) {
    if (scorer_.sums() > 0) return;
    starts_.push_back(0);
    for (Index fold = first; fold < last; ++fold) {
      rows_.insert(rows_.end(), score_table.kept_[fold].rows.begin(),
                   score_table.kept_[fold].rows.end());
      starts_.push_back(std::ssize(rows_));
    }
    values_.resize(std::ssize(rows_), scorer_.kept_per_row());
    for (Index fold = first; fold < last; ++fold) {
      const Index size = std::ssize(score_table.kept_[fold].rows);
      values_.middleRows(starts_[fold - first], size) =
          score_table.kept_[fold].values.col(candidate).reshaped(size, values_.cols());
    }
    if (!scorer_.is("auroc") && !scorer_.is("spearman_r")) return;
    for (Index k = 0; k < values_.cols(); ++k) rankings_.emplace_back(values_.col(k));
    if (observed_ || scorer_.is("auroc")) return;
    const Matrix y = scorer_.truth(rows_).y;
    for (Index k = 0; k < y.cols(); ++k) own_observed_.emplace_back(y.col(k));
    observed_ = own_observed_.data();
  }

  double score() const {
    if (scorer_.is("auroc")) return auroc();
    if (scorer_.sums() == 0) return score_without(0, 0);
    FoldSums::Reader sums(score_table_.sums_);
    Vector total = ConstVectorMap(sums(first_, candidate_), scorer_.sums());
    for (Index fold = first_ + 1; fold < last_; ++fold)
      scorer_.merge(sums(fold, candidate_), total.data());
    return scorer_.definition->score(total.data(), scorer_.responses);
  }

  // The score that remains when each fold is left out in turn.
  Vector jackknife(Team& team) const {
    const Index count = last_ - first_;
    if (scorer_.sums() > 0) {
      FoldSums::Reader sums(score_table_.sums_);
      const auto sums_of = [&](Index i) { return sums(first_ + i, candidate_); };
      return metric_without_units(*scorer_.definition, scorer_.responses, count, sums_of).without;
    }
    if (scorer_.is("auroc")) return auroc_without_folds();
    Vector scores(count);
    const auto is_long = [](Index start, Index end) { return end > start + 1; };
    if (scorer_.is("spearman_r") && std::ranges::adjacent_find(starts_, is_long) == starts_.end()) {
      Vector by_row = Vector::Zero(values_.rows() + 1);  // A last fold may have no row.
      for (Index k = 0; k < values_.cols(); ++k)
        by_row.head(values_.rows()) += correlation_without_rows(rankings_[k], observed_[k]);
      for (Index i = 0; i < count; ++i) scores[i] = by_row[starts_[i]] / values_.cols();
      return scores;
    }
    for (Index i = 0; i < count; ++i) {
      team.checkpoint();
      scores[i] = score_without(starts_[i], starts_[i + 1]);
    }
    return scores;
  }

 private:
  // The score of the kept predictions, less those at first..last-1.
  double score_without(Index first, Index last) const {
    if (last - first == std::ssize(rows_)) return kNaN;
    if (scorer_.is("spearman_r")) return spearman(first, last);
    Codes rows = rows_;
    rows.erase(rows.begin() + first, rows.begin() + last);
    Matrix values(std::ssize(rows), values_.cols());
    values << values_.topRows(first), values_.bottomRows(values_.rows() - last);
    if (!scorer_.definition) return scorer_.metric.function(rows, to_array(values));
    return median_relative_error(scorer_.truth(rows).y, values);
  }

  // Two classes have one ranking, in which the second is positive.
  Code positive_class(Index ranking) const {
    return rankings_.size() == 1 ? 1 : static_cast<Code>(ranking);
  }

  // The mean over the classes that these rows hold, of each against the rest.
  double auroc() const {
    double total = 0, count = 0;
    for (Index k = 0; k < std::ssize(rankings_); ++k) {
      const Vector ranks = rankings_[k].centred_ranks();
      const Code label = positive_class(k);
      double sum = 0, positives = 0;
      for (Index i = 0; i < ranks.size(); ++i) {
        const double positive = scorer_.labels[rows_[i]] == label;
        sum += positive * ranks[i];
        positives += positive;
      }
      const double area = 0.5 + ratio(sum, positives * (ranks.size() - positives));
      if (std::isfinite(area)) total += area, count += 1;
    }
    return ratio(total, count);
  }

  Vector auroc_without_folds() const {
    const Index folds = last_ - first_;
    Codes fold_of(rows_.size());
    for (Code i = 0; i < folds; ++i)
      std::fill(fold_of.begin() + starts_[i], fold_of.begin() + starts_[i + 1], i);
    Eigen::ArrayXd totals = Eigen::ArrayXd::Zero(folds), counts = totals;
    std::vector<char> is_positive(rows_.size());
    for (Index k = 0; k < std::ssize(rankings_); ++k) {
      for (std::size_t i = 0; i < rows_.size(); ++i)
        is_positive[i] = scorer_.labels[rows_[i]] == positive_class(k);
      const Vector areas = area_without_units(rankings_[k], is_positive, fold_of, folds).without;
      for (Index i = 0; i < folds; ++i) {
        if (std::isfinite(areas[i])) totals[i] += areas[i], counts[i] += 1;
      }
    }
    return totals / counts;
  }

  double spearman(Index first, Index last) const {
    double total = 0;
    for (Index k = 0; k < values_.cols(); ++k) {
      const Vector a = rankings_[k].centred_ranks(first, last),
                   b = observed_[k].centred_ranks(first, last);
      total += ratio(a.dot(b), std::sqrt(a.squaredNorm() * b.squaredNorm()));
    }
    return total / static_cast<double>(values_.cols());
  }

  static double median_relative_error(const Matrix& y, const Matrix& values) {
    std::vector<double> errors;
    for (Index i = 0; i < y.size(); ++i) {
      if (std::abs(y(i)) > kEpsilon) errors.push_back(100 * std::abs((values(i) - y(i)) / y(i)));
    }
    return median_of(std::move(errors));
  }

  const ScoreTable& score_table_;
  const Scorer& scorer_;
  Index candidate_, first_, last_;
  const Ranking* observed_;
  Codes rows_;
  std::vector<Index> starts_;
  Matrix values_;
  std::vector<Ranking> rankings_, own_observed_;
};

ScoreTable::ScoreTable(const Scorer& scorer, std::span<const Repeat> repeats, Index candidates,
                       bool has_single_rows)
    : scorer_(scorer),
      repeats_(repeats),
      candidates_(candidates),
      statuses_(folds() * candidates),
      has_rows_(folds()),
      sums_(scorer, folds(), candidates, has_single_rows),
      kept_(scorer.sums() > 0 ? 0 : folds()) {}

double ScoreTable::bytes(const Scorer& scorer, double folds, double rows) {
  return folds * (4 + 8.0 * scorer.sums()) + 8 * rows * scorer.kept_per_row();
}

void ScoreTable::record(Index fold, Index candidate, const Truth& truth, const Prediction& whole) {
  std::optional<Prediction> part;
  if (truth.places && !has_failed(whole.status)) part = at_places(whole, *truth.places);
  const Prediction& prediction = part ? *part : whole;
  has_rows_[fold] = !truth.rows.empty();
  statuses_[fold * candidates_ + candidate] = static_cast<std::uint8_t>(prediction.status);
  if (scorer_.sums() > 0) return sums_.record(fold, candidate, truth, prediction);
  Kept& kept = kept_[fold];
  if (kept.rows.empty()) {
    kept.rows = truth.rows;
    kept.values.resize(std::ssize(truth.rows) * scorer_.kept_per_row(), candidates_);
  }
  if (has_failed(prediction.status)) return;
  auto column = kept.values.col(candidate);
  if (scorer_.is("auroc") && scorer_.responses > 2) {
    column = (prediction.scores.rowwise() - prediction.score_offsets.transpose()).reshaped();
  } else if (scorer_.is("auroc")) {
    const Vector& offsets = prediction.score_offsets;
    column = (prediction.scores.col(1).array() - offsets[1]) -
             (prediction.scores.col(0).array() - offsets[0]);
  } else if (scorer_.required.labels) {
    std::ranges::copy(prediction.labels, column.begin());
  } else {
    column = (scorer_.required.scores ? prediction.scores : prediction.values).reshaped();
  }
}

void ScoreTable::close() {
  if (!scorer_.is("spearman_r")) return;
  for (Index repeat = 0; repeat < repeats(); ++repeat) {
    Codes rows;
    for (Index fold = first_fold(repeat); fold < repeats_[repeat].end; ++fold) {
      rows.insert(rows.end(), kept_[fold].rows.begin(), kept_[fold].rows.end());
    }
    const Matrix y = scorer_.truth(rows).y;
    for (Index k = 0; k < y.cols(); ++k) observed_.emplace_back(y.col(k));
  }
}

Index ScoreTable::failed_fold(Index candidate) const {
  for (Index fold = 0; fold < folds(); ++fold) {
    if (has_failed(status(fold, candidate))) return fold;
  }
  return -1;
}

double ScoreTable::fold_score(Index fold, Index candidate) const {
  FoldSums::Reader sums(sums_);
  return fold_score(fold, candidate, sums);
}

double ScoreTable::fold_score(Index fold, Index candidate, FoldSums::Reader& sums) const {
  if (has_failed(status(fold, candidate))) return kNaN;
  if (scorer_.sums() > 0)
    return scorer_.definition->score(sums(fold, candidate), scorer_.responses);
  // One row has no spread to rank.
  if (kept_[fold].rows.size() == 1 && scorer_.definition &&
      scorer_.definition->info.has(MetricInfo::needs_spread))
    return kNaN;
  return Pool(*this, candidate, fold, fold + 1).score();
}

Array<double> ScoreTable::into_fold_scores(Index count, Team& team) && {
  std::vector<double>& storage = sums_.storage();
  if (storage.empty()) storage.resize(folds() * count);
  FoldSums::Reader sums(sums_);
  for (Index fold = 0; fold < folds(); ++fold) {
    if (fold % 1024 == 0 || scorer_.sums() == 0) team.checkpoint();
    for (Index candidate = 0; candidate < count; ++candidate)
      storage[fold * count + candidate] = fold_score(fold, candidate, sums);
  }
  storage.resize(folds() * count);
  if (storage.capacity() >= 2 * storage.size()) storage.shrink_to_fit();
  Array<double> scores;
  scores.shape = {folds(), count};
  scores.values = std::move(storage);
  return scores;
}

ScoreTable::Spread ScoreTable::spread(Index candidate, Index first, Index last) const {
  double mean = 0, squares = 0;
  Index count = 0;
  FoldSums::Reader sums(sums_);
  for (Index fold = first; fold < last; ++fold) {
    const double score = fold_score(fold, candidate, sums), step = score - mean;
    if (!std::isfinite(score)) continue;
    mean += step / static_cast<double>(++count);
    squares += step * (score - mean);
  }
  return {count > 0 ? mean : kNaN, count > 1 ? std::sqrt(squares / (count - 1)) : kNaN, count};
}

double ScoreTable::repeat_score(Index repeat, Index candidate, Aggregate aggregate) const {
  const Index first = first_fold(repeat), last = repeats_[repeat].end;
  if (aggregate == Aggregate::mean) return spread(candidate, first, last).mean;
  return Pool(*this, candidate, first, last, observed_ranks(repeat)).score();
}

const Ranking* ScoreTable::observed_ranks(Index repeat) const {
  return observed_.empty() ? nullptr : &observed_[repeat * scorer_.responses];
}

double ScoreTable::score(Index candidate, Aggregate aggregate) const {
  if (failed_fold(candidate) >= 0) return kNaN;
  if (aggregate == Aggregate::mean) return spread(candidate, 0, folds()).mean;
  double total = 0, count = 0;
  for (Index repeat = 0; repeat < repeats(); ++repeat) {
    const double score = repeat_score(repeat, candidate, aggregate);
    if (std::isfinite(score)) total += score, count += 1;
  }
  return ratio(total, count);
}

double ScoreTable::standard_error(Index candidate, Aggregate aggregate, Team& team) const {
  if (failed_fold(candidate) >= 0) return kNaN;
  if (aggregate == Aggregate::mean) {
    const Spread all = spread(candidate, 0, folds());
    double factors = 0;
    for (const Repeat& repeat : repeats_) factors += repeat.variance_factor;
    return all.sd * std::sqrt(factors / static_cast<double>(all.count));
  }
  double variance = 0, count = 0;
  for (Index repeat = 0; repeat < repeats(); ++repeat) {
    const Index first = first_fold(repeat), last = repeats_[repeat].end;
    Vector scores = Pool(*this, candidate, first, last, observed_ranks(repeat)).jackknife(team);
    Index size = 0;
    for (Index i = 0; i < scores.size(); ++i) {
      if (has_rows_[first + i] && std::isfinite(scores[i])) scores[size++] = scores[i];
    }
    if (size < 2) continue;
    const auto used = scores.head(size).array();
    variance +=
        (used - used.mean()).square().sum() * (size - 1) / size * repeats_[repeat].variance_factor;
    count += 1;
  }
  return std::sqrt(ratio(variance, count));
}

}  // namespace latentcv
