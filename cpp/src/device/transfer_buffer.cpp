#include "device/transfer_buffer.hpp"

namespace latentcv::device {

Station::Station(const Session& session)
    : session(session),
      outgoing_(session.device),
      incoming_(session.device),
      sent_(session.device) {}

void Station::for_each(Index count, Index length, const std::function<void(Index)>& body) const {
  // Handing out one short vector at a time would have the threads queue for the next.
  const Index run = std::clamp<Index>(count / (8 * session.team.threads()), 1, 32);
  session.team.parallel_for(
      ceil_div(count, run),
      [&](Index part) {
        for (Index i = part * run; i < std::min(count, (part + 1) * run); ++i) body(i);
      },
      2e-9 * length * count);
}

Tensor& Station::transfer(Index length, Index count, const Fill& fill) {
  auto values = outgoing_.reserve(length, count);
  for_each(count, length, [&](Index k) {
    values.col(k).setZero();
    fill(k, &values(0, k));
    if (sizes_.size() == 0) return;
    sizes_[k] = values.col(k).lpNorm<Eigen::Infinity>();
    if (sizes_[k] > 0) values.col(k) /= sizes_[k];
  });
  sent_.resize(length, count);
  sent_.write(0, count, values.data());
  return sent_;
}

Tensor& Station::send(Index length, Index count, const Fill& fill) {
  // Responses and weights may lie far outside the range of floats.
  sizes_.resize(session.device.single ? count : 0);
  return transfer(length, count, fill);
}

Tensor& Station::send_shares(Index length, std::span<const Fold* const> folds) {
  sizes_.resize(0);
  return transfer(length, std::ssize(folds), [&](Index k, double* shares) {
    const Fold& fold = *folds[k];
    for (Index i = 0; i < fold.n_train; ++i) shares[fold.x_rows[i]] = fold.weight(i) / fold.total;
  });
}

Station::Fetch Station::fetch(Tensor& tensor) {
  auto values = incoming_.reserve(tensor.rows(), tensor.cols());
  tensor.read(values.data());
  return {*this, tensor, values};
}

Eigen::Map<Matrix> Station::Fetch::await_resume() {
  tensor.wait();
  station.session.team.checkpoint();
  station.for_each(station.sizes_.size(), values.rows(), [&](Index k) {
    values.col(k) *= station.sizes_[k];
    if (values.col(k).allFinite()) return;
    refuse(station.session.device,
           "A product overflows single precision. Look for extreme values in X, lower a kernel's "
           "gamma or degree, or use backend='cpu'.");
  });
  return values;
}

void take_turns(std::span<const std::pair<Station*, Task>> tasks) {
  for (const auto& [station, task] : tasks) station->paused = task.handle();
  for (bool busy = true; std::exchange(busy, false);) {
    for (const auto& [station, task] : tasks) {
      if (!station->paused) continue;
      std::exchange(station->paused, {}).resume();
      if (!station->paused) task.await_resume();
      busy = true;
    }
  }
}

}  // namespace latentcv::device
