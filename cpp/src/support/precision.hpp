// The tolerances behind the promise that every operator matches a plain refit to 1e-7 of the
// response's standard deviation. All are ratios of squared norms unless they say otherwise.
// tests/numerics/test_hard_data.py holds the promise on data that reach each of them.
#pragma once

#include "support/dense.hpp"

namespace latentcv::precision {

// When a fit has run out of directions. Every operator stops at these, as a plain refit does.

/// Z'u is rounding if it is under this share of |Z|^2 |u|^2: a few units in the last place.
inline constexpr double kWeightNoise = square(16 * kEpsilon);
/// The score Z w of a unit weight is rounding under this share of |Z|^2. The rounding of Z w is
/// about 1e-32 of that, so a score that passes keeps six digits. PLS-SVD also stops at a squared
/// singular value under this share of |Z|^2 |F|^2.
inline constexpr double kScoreNoise = 1e-20;
/// A vector follows from earlier ones if orthogonalisation leaves under this share of it.
inline constexpr double kDependent = 1e-22;
/// Long sums over rows that are sorted by class leave more rounding. So a vector also follows from
/// earlier ones if under `kNearlyDependent` of it is left, and under `kLongSumNoise` of |Z|^2
/// |F|^2.
inline constexpr double kNearlyDependent = 1e-12, kLongSumNoise = 1e-24;
/// The inverse of a variance under this would come close to overflowing.
inline constexpr double kSmallestVariance = 1e-290;
/// Outside this range of sums of squares, X must be scanned for values that are not usable.
inline constexpr double kSmallestSquares = 1e-190, kLargestSquares = 1e190;

// When a shortcut has lost digits. The lane is then redone on a more stable operator.

/// A variance that is a difference of sums may be this many times smaller than they are. That costs
/// four of the sixteen digits, and leaves room for squaring. The same limit holds for how far the
/// shared shift may lie from a fold's own rows.
inline constexpr double kMostCancellation = 1e4;
/// The smallest score, beside |Z|^2, that an operator which squares Z is trusted with. Its relative
/// error is then about eps / 1e-6, which moves predictions by 1e-8 at worst.
inline constexpr double kSquaredResolution = 1e-6;
/// A fused product updates each loading with its score, so the loading shares the score's
/// cancellation error. That is less than the error of a square.
inline constexpr double kFusedResolution = 1e-2 * kSquaredResolution;
/// An unscaled fold may hold columns that are constant up to rounding if its variation is under
/// this many times theirs, which is 500 times in standard deviations.
inline constexpr double kNearRounding = 2.5e5;
/// Centring long sums leaves this share of |Z|^2 |F|^2 in a direction that a refit finds empty.
inline constexpr double kMomentWeightNoise = 1e-16;
/// N-CPLS without rows knows its residual only as a difference, and needs this share of |F|^2 left.
inline constexpr double kLeastResidual = 1e-6;

// Operators that apply K = Z Z'. The error of u'Ku is about eps |K| |u| times the largest that |u|
// has been, and each margin is a multiple of that product.

/// The fit has converged once |u| itself has shrunk by this factor.
inline constexpr double kConverged = 1e-10;
/// The margins for a weight that only ends a fit, for one whose inner products set a direction,
/// and for a direction that PLS-SVD or OPLS then uses at full strength.
inline constexpr double kGramMargin = 1e-14, kGramDirectionMargin = 1e-12,
                        kGramWeakDirectionMargin = 1e-9;
/// A nonlinear kernel has no more stable form, so its weights and scores go on to the last digits.
inline constexpr double kKernelMargin = 1e-15, kKernelScoreNoise = 1e-14;

// Updates of S'S, from which the leading direction of several responses comes.

/// The updates carry rounding on the scale at which the square was formed. It is formed again once
/// its leading eigenvalue has fallen to this share.
inline constexpr double kStaleSquare = 1e-2;
/// Eigenvectors found together are good while their values exceed this share of the first.
inline constexpr double kResolvedTogether = 1e-4;

// Devices that compute in single precision.

/// Floats keep about three digits of a prediction whose scores are this much smaller than Z, as a
/// ratio of norms.
inline constexpr double kFloatResolution = 1e-4;
/// The resolution of a product with K, beside its trace and times the root of the number of rows. A
/// linear model has a more stable form to go on with, so it gives up sooner than a kernel.
inline constexpr double kFloatGramResolution = 1e-2, kFloatKernelResolution = 4e-3;
/// The cancellation that floats can afford in a product with the shifted X, and in a variance.
inline constexpr double kMostFloatCancellation = 1e2, kMostFloatVarianceCancellation = 1e3;
/// A variance under this would leave its inverse outside the range of floats.
inline constexpr double kSmallestFloatVariance = 1e-37;

}  // namespace latentcv::precision
