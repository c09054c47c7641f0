// Scores and predictions of a fitted PLS model.
#include "data/in_place.hpp"
#include "data/projection.hpp"
#include "device/device.hpp"
#include "pls/family.hpp"
#include "pls/kernel_scores.hpp"
#include "pls/readout.hpp"
#include "pls/settings.hpp"

namespace latentcv {
namespace {

// Writes the outputs of a readout to the arrays that are returned. Threads may write different
// rows.
class OutputWriter {
 public:
  OutputWriter(const Model& model, const StateView& state, Collector& out)
      : out_(out),
        width_(state_view(state, "y_mean").rows()),
        has_classes_(state_view(state, "class_totals").rows() > 0),
        is_calibrated_(model.is_calibrated()) {
    // A regression has no scores or labels, but their arrays still get a shape.
    if (out.required.values) out.all.values = out.room(width_);
    if (out.required.scores) out.all.scores = out.room(has_classes_ ? width_ : 0);
    if (out.required.labels)
      out.all.labels = large_array<Code>({out.counts, has_classes_ ? out.rows : 0});
  }

  bool has_classes() const { return has_classes_; }

  // `sums` has a row for each row of X from `first` on, and lacks the intercepts.
  template <class Sums>
  void write(Index position, Index first, const Sums& sums, ConstVectorMap intercepts) const {
    const Index rows = sums.rows();
    const auto values = sums.rowwise() + intercepts.transpose();
    if (!has_classes_) {
      if (!out_.required.values) return;
      Eigen::Map<RowMatrix>(out_.all.values[position] + first * width_, rows, width_) = values;
      return;
    }
    Prediction decided;
    decided.scores.resize(rows, width_);
    decided.scores.rightCols(sums.cols()) = values;
    // LDA with two classes gives only the second's score.
    if (sums.cols() < width_) decided.scores.col(0) = -decided.scores.col(1);
    if (out_.required.scores)
      write_rows(decided.scores, out_.all.scores[position] + first * width_);
    if (out_.required.labels) {
      label_by_scores(decided);
      std::ranges::copy(decided.labels, out_.all.labels[position] + first);
    }
    if (!out_.required.values) return;
    if (is_calibrated_) softmax(decided.scores);
    write_rows(decided.scores, out_.all.values[position] + first * width_);
  }

 private:
  Collector& out_;
  Index width_;
  bool has_classes_, is_calibrated_;
};

// Applies the readout's weights straight to X, without forming the scores.
void predict_from_x(const Readout& readout, const Shifted& centred, const OutputWriter& writer,
                    Index position, Team& team) {
  const Table& x = centred.table;
  require(readout.weights().rows() == x.cols,
          "The fitted model's arrays do not match one another.");
  const Index step = x.col_stride == 1 ? std::max<Index>(1, (1 << 15) / x.cols) * 8 : 2048;
  Matrix sums = large_matrix(x.rows, readout.outputs());
  std::atomic<bool> is_suspect = false;
  const auto predict_part = [&](Index part) {
    const Index first = part * step, size = std::min(step, x.rows - first);
    auto own = sums.middleRows(first, size);
    own.setZero();
    add_times({centred, first, size, 0, x.cols}, readout.weights(), sums);
    if (may_hide_bad_values(own)) is_suspect = true;
    writer.write(position, first, own, readout.intercepts());
  };
  team.parallel_for(ceil_div(x.rows, step), std::cref(predict_part),
                    kRates.stream * x.rows * x.cols);
  if (is_suspect) scan_rows(x, team);
}

void predict_from_scores(const Readout& readout, const Matrix& scores, const OutputWriter& writer,
                         Index position, Team& team) {
  const Index rows = scores.rows(), outputs = readout.outputs(), stride = padded(outputs);
  const Index step = std::clamp<Index>(128 / stride, 1, 10) * kStrip;
  const auto predict_part = [&](Index part) {
    const Index first = part * step, size = std::min(step, rows - first);
    const Index count = readout.count();
    const Columns<const double> slopes = readout.slopes();
    // Responses are returned by row, and classes are compared by column. The bits are the same.
    if (!writer.has_classes() || size < kPacket) {
      Matrix sums(stride, size);
      multiply(outputs, size, count, slopes, {scores.data() + (count ? first : 0), rows, 1},
               {sums.data(), stride});
      return writer.write(position, first, sums.topRows(outputs).transpose(), readout.intercepts());
    }
    Matrix own = Matrix::Zero(padded_stride(size), count), sums(own.rows(), outputs);
    own.topRows(size) = scores.block(first, 0, size, count);
    multiply(size, outputs, count, {own.data(), own.rows()}, {slopes.data, slopes.stride, 1},
             {sums.data(), sums.rows()});
    writer.write(position, first, sums.topRows(size), readout.intercepts());
  };
  team.parallel_for(ceil_div(rows, step), std::cref(predict_part), kRates.step * rows * outputs);
}

Matrix checked_scores(const Model& model, const StateView& state, const Table& x, Index components,
                      Team& team) {
  Matrix scores = pls_scores(model, state, x, team);
  require(scores.cols() == components, "The fitted model's arrays do not match one another.");
  return scores;
}

void predict_by_readout(const Model& model, const StateView& state, const Table& x, Team& team,
                        Collector& out) {
  const Index components = state_view(state, "head_loadings").rows();
  const OutputWriter writer(model, state, out);
  std::optional<Readout> readout;
  std::optional<Matrix> scores;
  for (Index position = 0; position < out.counts; ++position) {
    const Index count = std::min(model.counts[position], components);
    if (!readout || readout->count() != count) readout.emplace(model, state, count);
    if (readout->has_weights() && !model.device) {
      const Shifted centred{x, state_view(state, "x_mean", x.cols, 1).data()};
      predict_from_x(*readout, centred, writer, position, team);
    } else {
      if (!scores) scores = checked_scores(model, state, x, components, team);
      predict_from_scores(*readout, *scores, writer, position, team);
    }
    if (position > 0) team.checkpoint();
  }
}

void predict_pls(const Model& model, const StateView& state, const Table& x,
                 std::span<const double>, Team& team, Collector& out) {
  // LDA's values are the 0/1 columns, which are not what its readout gives.
  const bool needs_indicators = out.required.values && model.decision == Decision::lda &&
                                state_view(state, "class_totals").rows() > 0;
  if (Readout::suits(model, state) && !needs_indicators)
    return predict_by_readout(model, state, x, team, out);
  const ScoreRegression regression = regression_of(state);
  const Matrix scores = checked_scores(model, state, x, regression.components(), team) *
                        predictive_basis(state, regression.components());
  Predictor predictor(regression, model, scores, out.required);
  Prediction prediction;
  for (Index position = 0; position < out.counts; ++position) {
    predictor.predict(model.counts[position], prediction);
    out.add(position, prediction);
    team.checkpoint();
  }
}

void check_pls(const Model& model, Code classes) {
  require(!settings_of(model).lanes.scale_y || classes == 0, "scale_y is for PLS regression.");
}

}  // namespace

Matrix pls_scores(const Model& model, const StateView& state, const Table& x, Team& team) {
  const Preprocessing steps(state, x.cols);
  const Shifted z{x, steps.mean.data(), steps.factor.data()};
  if (std::holds_alternative<KernelPls>(model.method))
    return kernel_scores(settings_of(model).lanes, state, z, team);
  const ConstRowMap rotations = state_view(state, "x_rotations", x.cols);
  if (model.device)
    return device::scores(settings_of(model).lanes, {Predictors(x, {}), z}, rotations, {}, 0, team);
  Matrix scores = project_in_place(z, rotations, team);
  check_rows(scores, x, team);
  return scores;
}

State prepare_predictions(const Model& model, const StateView& state) {
  if (!state.contains("score_basis") || model.counts.empty()) return {};  // Not a PLS model.
  State prepared =
      std::holds_alternative<KernelPls>(model.method) ? prepare_kernel(state) : State();
  if (!Readout::suits(model, state)) return prepared;
  const Index components = state_view(state, "head_loadings").rows();
  prepared.merge(
      Readout(model, state, std::clamp<Index>(model.counts.back(), 0, components)).release());
  return prepared;
}

const Family& pls_family() {
  static const Family family{check_pls, pls_learners, fit_pls, pls_scores, predict_pls};
  return family;
}

}  // namespace latentcv
