#include "scoring/ledger.hpp"

#include <cmath>

namespace latentcv {

// One candidate's results in a run of folds, scored together or with one fold left out.
class Ledger::Pool {
 public:
  Pool(const Ledger& ledger, Index candidate, Index first, Index last,
       const Ranking* observed = nullptr)
      : ledger_(ledger),
        scorer_(ledger.scorer_),
        candidate_(candidate),
        first_(first),
        observed_(observed) {
    if (scorer_.sums() > 0) {
      total_ = sums(first);
      for (Index fold = first + 1; fold < last; ++fold) total_ += sums(fold);
      return;
    }
    starts_.push_back(0);
    for (Index fold = first; fold < last; ++fold) {
      rows_.insert(rows_.end(), ledger.kept_[fold].rows.begin(), ledger.kept_[fold].rows.end());
      starts_.push_back(std::ssize(rows_));
    }
    values_.resize(std::ssize(rows_), scorer_.kept_per_row());
    for (Index fold = first; fold < last; ++fold) {
      const Index size = std::ssize(ledger.kept_[fold].rows);
      values_.middleRows(starts_[fold - first], size) =
          ledger.kept_[fold].values.col(candidate).reshaped(size, values_.cols());
    }
    if (!scorer_.is("auroc") && !scorer_.is("spearman_r")) return;
    for (Index k = 0; k < values_.cols(); ++k) rankings_.emplace_back(values_.col(k));
    if (observed_ || scorer_.is("auroc")) return;
    const Matrix y = scorer_.truth(rows_).y;
    for (Index k = 0; k < y.cols(); ++k) own_observed_.emplace_back(y.col(k));
    observed_ = own_observed_.data();
  }

  double score(Index without = -1) const {
    if (scorer_.sums() > 0) {
      if (without < 0) return scorer_.definition->score(total_.data(), scorer_.responses);
      const Vector rest = total_ - sums(without);
      return scorer_.definition->score(rest.data(), scorer_.responses);
    }
    const Index first = without < 0 ? 0 : starts_[without - first_];
    const Index last = without < 0 ? 0 : starts_[without - first_ + 1];
    if (scorer_.is("auroc")) return auroc(first, last);
    if (scorer_.is("spearman_r")) return spearman(first, last);
    Codes rows = rows_;
    rows.erase(rows.begin() + first, rows.begin() + last);
    Matrix values(std::ssize(rows), values_.cols());
    values << values_.topRows(first), values_.bottomRows(values_.rows() - last);
    if (!scorer_.definition) return scorer_.metric.function(rows, to_array(values));
    return median_relative_error(scorer_.truth(rows).y, values);
  }

 private:
  Matrix::ConstColXpr sums(Index fold) const {
    return ledger_.sums_.col(fold * ledger_.candidates_ + candidate_);
  }

  double auroc(Index first, Index last) const {
    const Vector ranks = rankings_[0].centred_ranks(first, last);
    double sum = 0, positives = 0;
    for (Index i = 0; i < ranks.size(); ++i) {
      const double positive = scorer_.labels[rows_[i]] & ((i < first) | (i >= last));
      sum += positive * ranks[i];
      positives += positive;
    }
    return 0.5 +
           ratio(sum, positives * (static_cast<double>(ranks.size() - (last - first)) - positives));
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

  const Ledger& ledger_;
  const Scorer& scorer_;
  Index candidate_, first_;
  const Ranking* observed_;
  Vector total_;
  Codes rows_;
  std::vector<Index> starts_;
  Matrix values_;
  std::vector<Ranking> rankings_, own_observed_;
};

Ledger::Ledger(const Scorer& scorer, std::vector<Index> repeat_ends, Index candidates)
    : scorer_(scorer),
      repeat_ends_(std::move(repeat_ends)),
      candidates_(candidates),
      statuses_(folds() * candidates),
      sums_(scorer.sums(), folds() * candidates),
      kept_(scorer.sums() > 0 ? 0 : folds()) {}

double Ledger::bytes(const Scorer& scorer, double folds, double rows) {
  return folds * (4 + 8.0 * scorer.sums()) + 8 * rows * scorer.kept_per_row();
}

void Ledger::record(Index fold, Index candidate, const Truth& truth, const Prediction& prediction) {
  const Index slot = fold * candidates_ + candidate;
  statuses_[slot] = prediction.status;
  if (scorer_.sums() > 0) {
    sums_.col(slot).setZero();
    if (has_failed(prediction.status)) return;
    return scorer_.definition->tally(truth, prediction, scorer_.origin, sums_.col(slot).data());
  }
  Kept& kept = kept_[fold];
  if (kept.rows.empty()) {
    kept.rows = truth.rows;
    kept.values.resize(std::ssize(truth.rows) * scorer_.kept_per_row(), candidates_);
  }
  if (has_failed(prediction.status)) return;
  auto column = kept.values.col(candidate);
  if (scorer_.is("auroc")) {
    column = prediction.scores.col(1) - prediction.scores.col(0);
  } else if (scorer_.wants.labels) {
    std::ranges::copy(prediction.labels, column.begin());
  } else {
    column = (scorer_.wants.scores ? prediction.scores : prediction.values).reshaped();
  }
}

void Ledger::close() {
  if (!scorer_.is("spearman_r")) return;
  for (Index repeat = 0; repeat < repeats(); ++repeat) {
    Codes rows;
    for (Index fold = first_fold(repeat); fold < repeat_ends_[repeat]; ++fold) {
      rows.insert(rows.end(), kept_[fold].rows.begin(), kept_[fold].rows.end());
    }
    const Matrix y = scorer_.truth(rows).y;
    for (Index k = 0; k < y.cols(); ++k) observed_.emplace_back(y.col(k));
  }
}

Index Ledger::failed_fold(Index candidate) const {
  for (Index fold = 0; fold < folds(); ++fold) {
    if (has_failed(status(fold, candidate))) return fold;
  }
  return -1;
}

double Ledger::fold_score(Index fold, Index candidate) const {
  if (has_failed(status(fold, candidate))) return kNaN;
  if (scorer_.sums() == 0) return Pool(*this, candidate, fold, fold + 1).score();
  return scorer_.definition->score(sums_.col(fold * candidates_ + candidate).data(),
                                   scorer_.responses);
}

Ledger::Spread Ledger::spread(Index candidate, Index first, Index last) const {
  double mean = 0, squares = 0;
  Index count = 0;
  for (Index fold = first; fold < last; ++fold) {
    const double score = fold_score(fold, candidate), step = score - mean;
    if (!std::isfinite(score)) continue;
    mean += step / static_cast<double>(++count);
    squares += step * (score - mean);
  }
  return {count > 0 ? mean : kNaN, count > 1 ? std::sqrt(squares / (count - 1)) : kNaN, count};
}

double Ledger::repeat_score(Index repeat, Index candidate, Aggregate aggregate) const {
  const Index first = first_fold(repeat), last = repeat_ends_[repeat];
  if (aggregate == Aggregate::mean) return spread(candidate, first, last).mean;
  const Ranking* observed = observed_.empty() ? nullptr : &observed_[repeat * scorer_.responses];
  return Pool(*this, candidate, first, last, observed).score();
}

double Ledger::score(Index candidate, Aggregate aggregate) const {
  if (failed_fold(candidate) >= 0) return kNaN;
  if (aggregate == Aggregate::mean) return spread(candidate, 0, folds()).mean;
  double total = 0, count = 0;
  for (Index repeat = 0; repeat < repeats(); ++repeat) {
    const double score = repeat_score(repeat, candidate, aggregate);
    if (std::isfinite(score)) total += score, count += 1;
  }
  return ratio(total, count);
}

double Ledger::standard_error(Index candidate, Aggregate aggregate) const {
  if (failed_fold(candidate) >= 0) return kNaN;
  if (aggregate == Aggregate::mean) {
    const Spread all = spread(candidate, 0, folds());
    return all.sd / std::sqrt(static_cast<double>(all.count) / repeats());
  }
  double variance = 0, count = 0;
  for (Index repeat = 0; repeat < repeats(); ++repeat) {
    const Index first = first_fold(repeat), last = repeat_ends_[repeat];
    if (last - first < 2) continue;
    const Ranking* observed = observed_.empty() ? nullptr : &observed_[repeat * scorer_.responses];
    const Pool pool(*this, candidate, first, last, observed);
    Vector scores(last - first);
    Index finite = 0;
    for (Index fold = first; fold < last; ++fold) {
      scores[finite] = pool.score(fold);
      finite += std::isfinite(scores[finite]);
    }
    if (finite < 2) continue;
    const auto used = scores.head(finite).array();
    variance += (used - used.mean()).square().sum() * (finite - 1) / finite;
    count += 1;
  }
  return std::sqrt(ratio(variance, count));
}

}  // namespace latentcv
