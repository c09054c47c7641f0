// The moments operator's two products with X, on a device.
#include "device/device.hpp"
#include "device/tensor.hpp"

namespace latentcv::device {
namespace {

// Some rows of the shifted X, in a turn of their own: the caller may be any of the team's threads.
struct Picked {
  // `more` counts the other values that the caller will need on the device.
  Picked(const LaneConfig& config, Rows rows, const Vector& factors, double more)
      : session(*config.device, alone), values(session.device) {
    const Predictors& x = config.source.x;
    const Tensor& raw = session.resident(x, config.scaled());
    session.room(more, (rows.size() + 1.0) * (raw.rows() + 2), "The moments of X");
    values.set_picked(raw, rows, x.shift(config.centred()), factors);
  }

  Team alone{1, {}};
  Session session;
  Tensor values;
};

void add_moments(const LaneConfig& config, Rows rows, const Matrix& others, Matrix& products) {
  const Index p = config.source.x.table.cols, count = others.cols();
  const Picked picked(config, rows, others.col(0), others.size() + 1.0 * p * std::max(p, count));
  Tensor out(picked.session.device);
  out.set_inner_products(picked.values, picked.values);
  products.topLeftCorner(p, p) += out.values();
  out.set_inner_products(Tensor(picked.session.device, others), picked.values);
  products.block(p, 0, count, p) += out.values();
  for (Index k = 0; k < count; ++k) products(p + k, p) += others.col(k).dot(others.col(0));
}

Matrix project_rows(const LaneConfig& config, Rows rows, const Matrix& weights) {
  const Index count = std::ssize(rows);
  if (count == 0 || weights.cols() == 0) return Matrix(count, weights.cols());
  const Picked picked(config, rows, Vector::Ones(count),
                      weights.size() + 1.0 * count * weights.cols());
  Tensor out(picked.session.device);
  out.set_product(picked.values, Tensor(picked.session.device, weights));
  return out.values();
}

}  // namespace

const RemoteProducts kRemoteProducts{add_moments, project_rows};

}  // namespace latentcv::device
