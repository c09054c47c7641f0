#include "pls/held_out.hpp"

#include "scoring/metrics.hpp"

namespace latentcv {
namespace {

Status status_of(const Components& found) {
  const Vector& totals = found.lane.fold.class_totals;
  const Index present = (totals.array() > 0).count();
  if (present == 1) return Status::one_class;
  if (found.count == found.orthogonal) return Status::no_components;
  if (present < totals.size()) return Status::missing_class;
  const auto& converged = found.modes.converged;
  return std::ranges::find(converged, 0) == converged.end() ? Status::ok : Status::not_converged;
}

// Squared errors in the steering's columns, which spares expanding thousands of responses.
class Residuals {
 public:
  Residuals(const LaneFit& fit, bool on_training)
      : fit_(fit), values_(on_training ? std::ssize(fit.y_rows) : fit.n_test, fit.steering.width) {
    fit.steering.gather(Rows(fit.y_rows).first(values_.rows()), fit.steering.origin.data(),
                        values_);
    const auto mean = fit.summary.mean.transpose();
    total_ = (values_.topRows(fit.n_test).rowwise() - mean).squaredNorm();
    if (on_training)
      training_total_ = (training().rowwise() - training().colwise().mean().eval()).squaredNorm();
    if (fit.steering.centred || fit.status == Status::one_class) values_.rowwise() -= mean;
  }

  void add_components(Index count, Prediction& out) {
    for (; done_ < count; ++done_) {
      for (Index k = 0; k < values_.cols(); ++k) {
        values_.col(k) -= fit_.loadings(k, done_) * fit_.scores.col(done_).head(values_.rows());
      }
    }
    const bool tested_only = values_.rows() == fit_.n_test;
    out.squared_error =
        tested_only ? values_.squaredNorm() : values_.topRows(fit_.n_test).squaredNorm();
    out.squared_total = total_;
    if (!tested_only)
      out.r2y =
          fit_.summary.variation > 0 ? 1 - ratio(training().squaredNorm(), training_total_) : kNaN;
  }

 private:
  Matrix::RowsBlockXpr training() { return values_.bottomRows(values_.rows() - fit_.n_test); }

  const LaneFit& fit_;
  Matrix values_;
  double total_, training_total_ = 0;
  Index done_ = 0;
};

class PlsHeldOut final : public HeldOut {
 public:
  PlsHeldOut(std::shared_ptr<const LaneFit> fit, const Model& model)
      : fit_(std::move(fit)), model_(model) {}

  void visit(std::span<const Index> counts, const Wants& wants,
             const Visitor& visitor) const override {
    const LaneFit& fit = *fit_;
    const bool rescored = wants.training && std::ssize(fit.y_rows) > fit.n_test;
    std::optional<Residuals> residuals;
    if (wants.errors || rescored) residuals.emplace(fit, rescored);
    Head head;
    std::optional<Predictor> predictor;
    if (wants.values || wants.scores || wants.labels) {
      head = fit.head();
      predictor.emplace(head, model_, fit.scores.topRows(fit.n_test), wants);
    }
    Prediction said;
    said.status = fit.status;
    for (Index position = 0; position < std::ssize(counts); ++position) {
      const Index count = said.components = std::min(counts[position], fit.loadings.cols());
      if (wants.training) {
        const double explained =
            fit.loadings.topLeftCorner(fit.steering.width, count).squaredNorm();
        said.r2y = 1 - ratio(std::max(0.0, fit.summary.squares - explained), fit.summary.variation);
      }
      if (residuals) residuals->add_components(count, said);
      if (predictor) predictor->predict(count, said);
      visitor(position, said);
    }
  }

  Vector training_mean() const override { return fit_->training_mean(); }

 private:
  std::shared_ptr<const LaneFit> fit_;
  const Model& model_;
};

}  // namespace

LaneFit::LaneFit(const Components& found, const Model& model)
    : steering(found.lane.view.steering),
      summary(found.lane.summary),
      class_totals(found.lane.fold.class_totals),
      y_rows(found.lane.fold.y_scored().begin(), found.lane.fold.y_scored().end()),
      n_test(found.lane.fold.n_test),
      status(status_of(found)) {
  const Index first = found.orthogonal, count = found.count - first;
  scores = found.scores.block(found.lane.samples.span, first, found.lane.scored, count);
  loadings = found.loadings.middleCols(first, count);
  if (model.method == Method::svd) mixing = found.mixing.topLeftCorner(count, count);
}

Vector LaneFit::training_mean() const {
  if (class_totals.size()) return class_totals / class_totals.sum();
  return steering.offset + steering.expand(summary.mean.transpose()).transpose();
}

Head LaneFit::head() const {
  Head head{steering.expand(loadings.topRows(steering.width).transpose()), training_mean(),
            loadings.row(steering.width).transpose(), class_totals, mixing};
  if (!steering.centred && status != Status::one_class) head.intercepts.setZero();
  for (Index g = 0; g < class_totals.size(); ++g) {
    if (class_totals[g] == 0) head.loadings.col(g).setZero();
  }
  return head;
}

std::shared_ptr<const HeldOut> held_out(std::shared_ptr<const LaneFit> fit, const Model& model) {
  return std::make_shared<PlsHeldOut>(std::move(fit), model);
}

}  // namespace latentcv
