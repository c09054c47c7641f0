#pragma once

#include <cmath>

#include "latentcv/device.hpp"

#ifdef __CUDACC__
#define LATENTCV_ANYWHERE __host__ __device__
#else
#define LATENTCV_ANYWHERE
#endif

// The element-wise steps of every device. T is a double, on the host or in a CUDA kernel, or a
// whole MLX array, which brings its own `where`, `sqrt` and `expm1`.
namespace latentcv::gpu {

using std::expm1;
using std::sqrt;

LATENTCV_ANYWHERE inline double where(bool condition, double yes, double no) {
  return condition ? yes : no;
}

/// The square of a column's factor, from the weighted means of its shifted values and their
/// squares.
template <class T>
LATENTCV_ANYWHERE T squared_factor(const T& mean, const T& square, const T& shift, const T& bessel,
                                   const T* constants, bool pareto) {
  const T &rounding = constants[0], &least = constants[1], &of_constant = constants[2];
  const T variance = square - mean * mean, level = mean + shift;
  const T inverse = 1.0f / (variance * bessel);
  return where(variance > rounding * level * level + least, pareto ? sqrt(inverse) : inverse,
               of_constant);
}

/// A column's mean square in the table that the products use. Infinite if its variance cancelled.
template <class T>
LATENTCV_ANYWHERE T column_mean_square(const T& mean, const T& square, const T& shift,
                                       const T& scale, const T* constants, bool centred) {
  const T &least_share = constants[0], &infinity = constants[1];
  const T variance = square - mean * mean, level = mean + shift;
  return where(variance < least_share * square, infinity,
               scale * (centred ? square : variance + level * level));
}

/// (x + constant)^degree - constant^degree, by squaring, so that a small x keeps its digits.
template <class T>
LATENTCV_ANYWHERE T power_less_constant(const T& x, const T& constant, int degree) {
  int bit = 1;
  while (bit <= degree / 2) bit *= 2;
  T value = x, power = constant;
  for (bit /= 2; bit > 0; bit /= 2) {
    value = value * (value + 2.0f * power);
    power = power * power;
    if (!(degree & bit)) continue;
    value = value * (x + constant) + power * x;
    power = power * constant;
  }
  return value;
}

template <class T>
LATENTCV_ANYWHERE T evaluate(const Formula& formula, const T* constants, const T& a, const T& b,
                             const T& c, const T& d) {
  switch (formula.kind) {
    case Formula::Kind::product:
      return a * b;
    case Formula::Kind::standard:
      return (a - b - c) * d;
    case Formula::Kind::pick:
      return (a - b) * c;
    case Formula::Kind::misfit:
      return (a - b) * (a - b);
    case Formula::Kind::scale:
      return squared_factor(a, b, c, d, constants, formula.option != 0);
    case Formula::Kind::mean_square:
      return column_mean_square(a, b, c, d, constants, formula.option != 0);
    case Formula::Kind::radial: {
      const T exponent = constants[0] * (2.0f * a - (b + c));
      return where(exponent < 0.0f, expm1(exponent), constants[1]);
    }
    case Formula::Kind::polynomial:
      break;
  }
  return power_less_constant<T>(constants[0] * a, constants[1], formula.option);
}

}  // namespace latentcv::gpu
