#include "fpca/family.hpp"

#include "data/outer_products.hpp"
#include "data/projection.hpp"
#include "fpca/decomposer.hpp"
#include "fpca/folds.hpp"
#include "fpca/regression.hpp"
#include "latentcv/fpca.hpp"
#include "model/state.hpp"

namespace latentcv {
namespace fpca {
namespace {

// A share of variance that is reached exactly must not be missed by rounding.
constexpr double kShareRounding = 1e-13;

Array<double> scalar(double value) { return Array<double>({1, 1}, value); }

// The fewest components that explain `share`. The values still to come are no larger than the last,
// which says how many more are needed at least.
Basis basis_for_share(const Decomposer& decomposer, Rows rows, double share, Team& team) {
  const Index limit = std::min(std::ssize(rows), decomposer.grid.columns());
  // One smooth fit finds every component.
  for (Index count = decomposer.smoother() ? limit : std::min<Index>(8, limit);;) {
    Basis basis = decomposer.basis(rows, count, team);
    double missing = share * basis.total * (1 - kShareRounding);
    Index kept = 0;
    while (kept < basis.count() && missing > 0) missing -= basis.squares[kept++];
    if (missing <= 0 || basis.count() < count || count == limit) {
      basis.squares.conservativeResize(kept);
      basis.weights.conservativeResize(Eigen::NoChange, kept);
      return basis;
    }
    count = static_cast<Index>(
        std::min<double>(limit, 3 * (count + missing / basis.squares[count - 1])));
  }
}

void add_regression(const Dataset& data, const Model& model, const Grid& grid, const Basis& basis,
                    const Matrix& scores, State& state, Team& team) {
  const Index count = model.counts.back();
  const Codes rows = first_codes(data.rows);
  std::vector<Index> counts(count);
  std::iota(counts.begin(), counts.end(), 1);
  const Design design(scores, data.covariates, data.n_covariates, rows, data.rows, team);
  const Path path = fit_path(design, data, rows, counts, options_of(model).firth, false, team);
  for (Index k = count; k > 0; --k) {
    if (has_failed(path.statuses[k])) {
      throw fit_error("The fit to all curves with " + std::to_string(k) + " component(s)",
                      path.statuses[k]);
    }
  }
  Matrix raw(design.rank, count + 1);
  for (Index k = 0; k <= count; ++k)
    raw.col(k).noalias() = design.to_raw * path.coefficients.col(k);
  const Vector slopes = (basis.weights * raw.col(count).tail(count)).cwiseProduct(basis.factors);
  state["coefficient_path"] = to_array(raw.rightCols(count));
  state["coef_function"] = to_array(slopes.cwiseQuotient(grid.roots.cwiseAbs2()));
  state["intercept"] = scalar(raw(0, count) - slopes.dot(basis.mean));
  state["x_deviations"] =
      to_array(basis.smooth ? basis.smooth->deviations
                            : Vector((basis.spreads / (data.rows - 1.0)).cwiseSqrt()));
  state["logistic"] = scalar(data.has_classes());
}

State fit_curves(const Dataset& data, const Model& model, Team& team) {
  check_data(data, model);
  const Fpca& options = options_of(model);
  const bool by_share = options.variance_share != 0;
  require(!by_share ||
              (options.variance_share > 0 && options.variance_share < 1 && data.responses == 0),
          "A share of variance lies between 0 and 1, and only plain FPCA takes one.");
  Decomposer decomposer(*data.predictors, options,
                        {.components = model.counts.back(), .train_rows = data.rows});
  const Index count = model.counts.back(),
              limit = std::min(data.rows - (data.responses > 0), data.x.cols);
  if (!by_share && count > limit) {
    throw std::invalid_argument(std::to_string(count) + " components are too many: X has " +
                                std::to_string(data.rows) + " curves of " +
                                std::to_string(data.x.cols) +
                                " values (points times channels), which allows " +
                                std::to_string(limit) + ". Lower n_components.");
  }
  if (const Index most = dimensions(decomposer.grid, options.smoothing);
      !by_share && count > most) {
    throw std::invalid_argument(std::to_string(count) +
                                " components are too many: " + dimension_limit(most, true));
  }
  if (!options.smoothing) data.predictors->scan(team);
  decomposer.prepare(team);
  const Codes rows = first_codes(data.rows);
  Basis basis = by_share ? basis_for_share(decomposer, rows, options.variance_share, team)
                         : decomposer.basis(rows, count, team);
  require(basis.count() > 0,
          "All curves of X are the same, to rounding, so there is no component to find.");
  const Grid& grid = decomposer.grid;
  State state;
  Matrix scores;
  state["reconstruction_errors"] = to_array(decomposer.errors(basis, rows, rows, {}, team, &scores)
                                                .colwise()
                                                .mean()
                                                .tail(basis.count())
                                                .transpose());

  if (data.responses > 0) add_regression(data, model, grid, basis, scores, state, team);
  const auto keep = [&](const char* name, const auto& values) { state[name] = to_array(values); };
  keep("quadrature_weights", grid.weights);
  keep("x_mean", basis.mean);
  keep("channel_scales", basis.scales);
  keep("x_factors", basis.factors);
  state["x_weights"] = to_rows(basis.weights);
  state["x_scores"] = to_rows(scores);
  // The eigenfunctions take the place of the weights, which spares wide curves a copy.
  basis.weights = basis.eigenfunctions();
  state["x_loadings"] = to_rows(basis.weights);
  keep("variances", basis.squares / static_cast<double>(data.rows - 1));
  keep("x_explained", basis.squares / basis.total);
  if (basis.smooth) decomposer.smoother()->add_to_state(*basis.smooth, state);
  return state;
}

Matrix transform_curves(const Model& model, const StateView& state, const Table& x, Team& team) {
  if (options_of(model).smoothing) return smooth_scores(state, x, team);
  Basis basis;
  basis.mean = state_matrix(state, "x_mean", x.cols, 1);
  basis.factors = state_matrix(state, "x_factors", x.cols, 1);
  basis.weights = state_matrix(state, "x_weights", x.cols);
  scan_rows(x, team);
  return basis.scores(x, {0, x.rows}, team);
}

void predict_curves(const Model& model, const StateView& state, const Table& x,
                    std::span<const double> covariates, Team& team, Collector& out) {
  const RequiredOutputs& required = out.required;
  const Matrix scores = transform_curves(model, state, x, team);
  const Matrix path = state_matrix(state, "coefficient_path", -1, scores.cols());
  const bool classes = state_matrix(state, "logistic", 1, 1)(0, 0) != 0;
  const Index others = path.rows() - 1 - scores.cols();
  require(others >= 0 && std::ssize(covariates) == others * x.rows,
          "covariates needs one row per curve, with the columns that the model was fitted on.");
  require(model.counts.back() <= scores.cols(), "The model was fitted with fewer components.");
  Prediction prediction;
  for (Index position = 0; position < std::ssize(model.counts); ++position) {
    const Index count = prediction.components = model.counts[position];
    const auto coefficients = path.col(count - 1);
    Vector linear = scores.leftCols(count) * coefficients.segment(1 + others, count);
    linear.noalias() +=
        ConstRowMap(covariates.data(), x.rows, others) * coefficients.segment(1, others);
    linear.array() += coefficients[0];
    predict_from(linear, classes, {.values = required.values, .labels = required.labels},
                 prediction);
    if (classes && required.scores) {
      // Their difference is the log odds, which stay exact where a probability rounds to 1.
      prediction.scores.setZero(x.rows, 2);
      prediction.scores.col(1) = linear;
    }
    out.add(position, prediction);
  }
}

}  // namespace

void check_data(const Dataset& data, const Model& model) {
  require(!is_weighted(data, model.class_weights) && data.extras == 0,
          "FPCA takes neither weights nor additional responses.");
  require(data.has_classes() ? data.classes == 2 : data.responses <= 1,
          "FPCA regression takes one response, or two classes.");
  require(data.responses > 0 || data.n_covariates == 0, "Covariates need a response.");
}

}  // namespace fpca

const Family& fpca_family() {
  static constexpr Family family{
      .check = [](const Model&, Code) {},  // Its options are checked where they are used.
      .learners = fpca::learners,
      .fit = fpca::fit_curves,
      .transform = fpca::transform_curves,
      .predict = fpca::predict_curves,
      .why_cpu_only =
          "FPCA has its own eigensolvers, which run only on the CPU. Use backend='cpu'."};
  return family;
}

Array<double> inverse_transform(const StateView& state, const Table& scores) {
  check_layout(scores);
  const Vector mean = state_matrix(state, "x_mean", -1, 1);
  const Matrix functions = state_matrix(state, "x_loadings", mean.size());
  require(scores.cols <= functions.cols(), "There are more scores than components.");
  require_memory(8.0 * scores.rows * mean.size(), "These curves", "Pass fewer rows at a time.");
  constexpr Index kRows = 48;
  const Matrix left = padded_transpose(functions.leftCols(scores.cols).transpose());
  const Vector zeros = Vector::Zero(scores.cols);
  Matrix tile(scores.cols, kRows), sums(left.rows(), std::min(kRows, scores.rows));
  Array<double> curves({scores.rows, mean.size()});
  for (Index row = 0; row < scores.rows; row += kRows) {
    const Index count = std::min(kRows, scores.rows - row);
    load_rows({scores, zeros.data()}, {row, count}, 0, scores.cols, tile.data(), scores.cols);
    multiply(mean.size(), count, scores.cols, {left.data(), left.rows()},
             {tile.data(), 1, scores.cols}, {sums.data(), sums.rows()});
    Eigen::Map<Matrix>(curves[row], mean.size(), count) =
        sums.topLeftCorner(mean.size(), count).colwise() + mean;
  }
  return curves;
}

}  // namespace latentcv
