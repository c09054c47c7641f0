#include "device/transfer_buffer.hpp"

namespace latentcv::device {

TransferBuffer::TransferBuffer(const Session& session)
    : session(session),
      outgoing_(session.device),
      incoming_(session.device),
      sent_(session.device) {}

void TransferBuffer::for_each(Index count, Index length,
                              const std::function<void(Index)>& body) const {
  // Handing out one short vector at a time would have the threads queue for the next.
  const Index run = std::clamp<Index>(count / (8 * session.team.threads()), 1, 32);
  session.team.parallel_for(
      ceil_div(count, run),
      [&](Index part) {
        for (Index i = part * run; i < std::min(count, (part + 1) * run); ++i) body(i);
      },
      2 * kRates.step * length * count);
}

Tensor& TransferBuffer::transfer(Index length, Index count, const Fill& fill) {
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

Tensor& TransferBuffer::send(Index length, Index count, const Fill& fill) {
  // Responses and weights may lie far outside the range of floats.
  sizes_.resize(session.device.single_precision ? count : 0);
  return transfer(length, count, fill);
}

Tensor& TransferBuffer::send_shares(Index length, std::span<const Fold* const> folds) {
  sizes_.resize(0);
  return transfer(length, std::ssize(folds), [&](Index k, double* shares) {
    const Fold& fold = *folds[k];
    for (Index i = 0; i < fold.n_train; ++i) shares[fold.x_rows[i]] = fold.weight(i) / fold.total;
  });
}

TransferBuffer::Fetch TransferBuffer::fetch(Tensor& tensor) {
  auto values = incoming_.reserve(tensor.rows(), tensor.cols());
  tensor.read(values.data());
  return {*this, tensor, values};
}

Eigen::Map<Matrix> TransferBuffer::Fetch::await_resume() {
  tensor.wait();
  buffer.session.team.checkpoint();
  buffer.for_each(buffer.sizes_.size(), values.rows(), [&](Index k) {
    values.col(k) *= buffer.sizes_[k];
    if (values.col(k).allFinite()) return;
    refuse(buffer.session.device,
           "A product overflows single precision. Look for extreme values in X, lower a kernel's "
           "gamma or degree, or use backend='cpu'.");
  });
  return values;
}

void take_turns(std::span<const std::pair<TransferBuffer*, Task>> tasks) {
  for (const auto& [buffer, task] : tasks) buffer->paused = task.handle();
  for (bool busy = true; std::exchange(busy, false);) {
    for (const auto& [buffer, task] : tasks) {
      if (!buffer->paused) continue;
      std::exchange(buffer->paused, {}).resume();
      if (!buffer->paused) task.await_resume();
      busy = true;
    }
  }
}

}  // namespace latentcv::device
