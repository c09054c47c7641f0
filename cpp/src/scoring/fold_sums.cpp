#include "scoring/fold_sums.hpp"

#include "support/memory.hpp"

namespace latentcv {
namespace {

bool reads_one_number(const Scorer& scorer) {
  return scorer.sums() > 0 && (scorer.is("rmse") || scorer.required.labels ||
                               (scorer.required.values && scorer.responses == 1));
}

}  // namespace

FoldSums::FoldSums(const Scorer& scorer, Index folds, Index candidates, bool has_single_rows)
    : scorer_(scorer),
      candidates_(candidates),
      rows_(has_single_rows && reads_one_number(scorer) ? folds : 0, -1),
      width_(rows_.empty() ? scorer.sums() : 1),
      values_(large_array({folds * candidates * width_}).values) {}

void FoldSums::record(Index fold, Index candidate, const Truth& truth,
                      const Prediction& prediction) {
  double* const kept = values_.data() + place(fold, candidate);
  std::fill_n(kept, width_, 0.0);
  if (has_failed(prediction.status) || truth.rows.empty()) return;
  if (rows_.empty()) return scorer_.definition->tally(truth, prediction, scorer_.responses, kept);
  rows_[fold] = truth.rows[0];
  *kept = scorer_.required.labels   ? prediction.labels[0]
          : scorer_.required.values ? prediction.values(0)
                                    : prediction.squared_error;
}

FoldSums::Reader::Reader(const FoldSums& table) : table_(table) {
  if (table.rows_.empty()) return;
  truth_ = {{0}, {}, Matrix(1, 1), {0}};
  prediction_.values.resize(1, 1);
  prediction_.labels.resize(1);
  sums_.resize(table.scorer_.sums());
}

const double* FoldSums::Reader::tally(Code row, double number) {
  const Scorer& scorer = table_.scorer_;
  sums_.setZero();
  if (row < 0) return sums_.data();
  if (scorer.required.labels) {
    truth_.labels[0] = scorer.labels[row];
    prediction_.labels[0] = static_cast<Code>(number);
  } else {
    if (scorer.y.cols() > 0) truth_.y(0) = scorer.y(row, 0);
    prediction_.values(0) = prediction_.squared_error = number;
  }
  scorer.definition->tally(truth_, prediction_, scorer.responses, sums_.data());
  return sums_.data();
}

}  // namespace latentcv
