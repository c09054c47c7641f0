// Scores and residuals of a fitted model, on a device.
#include "device/columns.hpp"
#include "device/device.hpp"

namespace latentcv::device {
namespace {

// Sets `out` to the rows less `offset`. `more` counts the other values that the caller will need on
// the device.
void standardise(const Session& session, const Standardised& rows, const Vector& offset,
                 double more, Tensor& out) {
  const Tensor& raw = session.resident(rows.x, false);
  session.room(more, (raw.cols() + 3.0) * raw.rows(), "Scoring these rows");
  const ConstVectorMap mean(rows.steps.shift, raw.rows()), factor(rows.steps.factor, raw.rows());
  out.set_standard(raw, (factor.array() > 0).select(mean + offset.cwiseQuotient(factor), mean),
                   factor);
}

}  // namespace

Matrix scores(const LaneSettings& settings, const Standardised& rows, const Matrix& weights,
              const Matrix& known, double gamma, Team& team) {
  const Session session(*settings.device, team);
  const double n = static_cast<double>(rows.x.table.rows);
  // A radial kernel does not depend on the centre, and one among the rows keeps more digits.
  Vector offset = Vector::Zero(rows.x.table.cols);
  if (settings.has_kernel(Kernel::rbf)) offset = known.rowwise().mean();
  Tensor samples(session.device), kernel(session.device), out(session.device);
  standardise(
      session, rows, offset,
      weights.size() + 2.0 * known.size() + n * (weights.cols() + known.cols() + known.rows()),
      samples);
  if (weights.cols() == 0) return Matrix(rows.x.table.rows, 0);
  if (settings.has_kernel())
    set_kernel(settings, gamma, kernel, Tensor(session.device, known.colwise() - offset), samples);
  const Vector sizes = weights.cwiseAbs().colwise().maxCoeff().cwiseMax(1e-300);
  out.set_inner_products(!settings.has_kernel() ? samples : kernel,
                         Tensor(session.device, weights * sizes.cwiseInverse().asDiagonal()));
  const Matrix found = out.values() * sizes.asDiagonal();
  if (!found.allFinite()) {
    refuse(session.device,
           "The scores of these rows overflow. Look for extreme values in X, or use "
           "backend='cpu'.");
  }
  return found;
}

Vector residuals(const LaneSettings& settings, const Standardised& rows, const Matrix& scores,
                 const Matrix& loadings, Team& team) {
  const Session session(*settings.device, team);
  Tensor samples(session.device), fitted(session.device), out(session.device);
  standardise(session, rows, Vector::Zero(loadings.rows()),
              scores.size() + loadings.size() + (loadings.rows() + 1.0) * (scores.rows() + 1),
              samples);
  if (scores.cols() == 0) {
    samples.set_scaled(samples, samples);
  } else {
    // Weights scale the two factors in opposite ways, maybe out of the range of floats.
    const Vector sizes = loadings.colwise().norm().cwiseMax(1e-300);
    fitted.set_product(Tensor(session.device, loadings * sizes.cwiseInverse().asDiagonal()),
                       Tensor(session.device, (scores * sizes.asDiagonal()).transpose()));
    samples.set({Formula::Kind::misfit}, {&samples, &fitted});
  }
  out.set_inner_products(samples, Tensor(session.device, Vector::Ones(samples.rows())));
  return out.values();
}

}  // namespace latentcv::device
