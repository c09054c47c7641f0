#include "pls/settings.hpp"

#include <cmath>

namespace latentcv {
namespace {

// Each overload starts from lanes that have the model's scaling, class weights and device.

PlsSettings to_settings(const Pls& options, LaneSettings lanes) {
  const Algorithm algorithm = options.algorithm == Pls::svd      ? Algorithm::svd
                              : options.algorithm == Pls::nipals ? Algorithm::nipals
                                                                 : Algorithm::simpls;
  return {algorithm, std::move(lanes)};
}

PlsSettings to_settings(const Opls& options, LaneSettings lanes) {
  require(options.n_orthogonal >= 0 && options.n_orthogonal <= std::numeric_limits<Code>::max(),
          "n_orthogonal must be at least 0.");
  return {Algorithm::opls, std::move(lanes), options.n_orthogonal};
}

PlsSettings to_settings(const KernelPls& options, LaneSettings lanes) {
  const Kernel& kernel = options.kernel;
  require(kernel.gamma >= 0 && std::isfinite(kernel.gamma + kernel.coef0) && kernel.degree >= 1,
          "gamma must be positive, coef0 finite and degree at least 1.");
  lanes.kernel = kernel;
  lanes.direct_kernel = options.direct;
  return {options.direct ? Algorithm::simpls : Algorithm::nipals, std::move(lanes)};
}

PlsSettings to_settings(const Ncpls& options, LaneSettings lanes) {
  require(options.max_iter >= 1 && options.tol >= 0,
          "max_iter must be at least 1, and tol at least 0.");
  lanes.centre_y = options.center_y;
  lanes.is_ncpls = true;
  lanes.multilinear = options.multilinear;
  return {Algorithm::ncpls, std::move(lanes)};
}

}  // namespace

AlgorithmTraits traits_of(Algorithm algorithm) {
  using enum AlgorithmTraits::Scores;
  using enum AlgorithmTraits::Vip;
  switch (algorithm) {
    case Algorithm::simpls:
      return {unit_length, orthonormalised_weights, true, false, false};
    case Algorithm::nipals:
      return {unit_weights, weights, false, false, false};
    case Algorithm::svd:
      return {not_orthogonalised, weights, false, true, false};
    case Algorithm::opls:
      return {unit_length, loadings, false, true, false};
    case Algorithm::ncpls:  // Whether it needs the columns depends on its options.
      return {unit_length, weights, false, false, false};
  }
  throw std::logic_error("There is no such algorithm.");
}

PlsSettings settings_of(const Model& model) {
  // Every PLS method has `scale_y`, and does not compile without its overload.
  const auto of_options = [&](const auto& options) -> PlsSettings {
    if constexpr (requires { options.scale_y; }) {
      return to_settings(options, {.scaling = options.scaling,
                                   .scale_y = options.scale_y,
                                   .class_weights = model.class_weights,
                                   .device = model.device});
    } else {
      throw std::invalid_argument("This call needs a model of a PLS family.");
    }
  };
  return std::visit(of_options, model.method);
}

Method shared_options(const Model& model, Index responses) {
  Method method = model.method;
  // Each count of orthogonal components extends the one before.
  if (Opls* opls = std::get_if<Opls>(&method)) opls->n_orthogonal = 0;
  // With one response, NIPALS and SIMPLS give the same scores.
  if (Pls* pls = std::get_if<Pls>(&method); pls && pls->algorithm == Pls::nipals && responses == 1)
    pls->algorithm = Pls::simpls;
  return method;
}

}  // namespace latentcv
