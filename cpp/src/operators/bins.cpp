#include "operators/bins.hpp"

#include "support/buckets.hpp"

namespace latentcv {

bool Bins::suit(const View& view) {
  return !view.source.only_fold && !is_weighted(view.source.data, view.model) &&
         view.most_folds <= 12;
}

Bins::Bins(const Job& job) : rows(count_codes(job.labels()) + 1) {
  const Rows labels = job.labels();
  for (Codes& bin : rows) bin.reserve(labels.size() / rows.size() + 2);
  for (Code row = 0; row < std::ssize(labels); ++row) {
    if (labels[row] < 0 && labels[row] != kTrainOnly) continue;
    (labels[row] < 0 ? rows.back() : rows[labels[row]])
        .push_back(job.draw->x_of.empty() ? row : job.draw->x_of[row]);
  }
  for (Codes& bin : rows) std::ranges::sort(bin);
}

Vector Bins::included(const Job& job) const {
  Vector flags = Vector::Ones(std::ssize(rows));
  if (job.split->fold >= 0) flags[job.split->fold] = 0;
  return flags;
}

std::vector<Index> partition_starts(std::span<const Job> jobs) {
  std::vector<Index> starts;
  for (Index k = 0; k < std::ssize(jobs); ++k) {
    if (k == 0 || !jobs[k].shares_partition(jobs[k - 1])) starts.push_back(k);
  }
  starts.push_back(std::ssize(jobs));
  return starts;
}

}  // namespace latentcv
