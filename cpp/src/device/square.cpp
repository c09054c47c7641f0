#include "device/columns.hpp"
#include "device/lanes.hpp"
#include "device/runner.hpp"
#include "operators/gamma.hpp"

namespace latentcv::device {

// The Gram or kernel matrix of all the rows, after one centre and one set of factors.
struct Square {
  explicit Square(const Device& device) : matrix(device) {}

  void build(const View& view, const Tensor& raw, const Vector& centre, const Vector& factor,
             double gamma, Tensor& work, Team& team) {
    const Model& model = view.model;
    work.set_standard(raw, centre, factor);
    diagonal.setZero(raw.cols());
    if (model.kernel != Kernel::rbf) {
      Tensor norms(*model.device);
      set_norms(*model.device, norms, work, true);
      diagonal = norms.values();
    }
    if (model.kernel == Kernel::poly) apply_kernel(model, gamma, diagonal, {}, {}, team);
    set_kernel(model, gamma, matrix, work, work);
  }

  Tensor matrix;
  Vector diagonal;
};

class SquareForm {
 public:
  using LaneType = SquareLane;

  SquareForm(const Run& run, Station& station, const Square& shared, Index width)
      : station(station),
        view_(run.view),
        per_fold_(run.sharing != Sharing::all),
        columns_(run.session, run.view),
        own_(run.session.device),
        square_(per_fold_ ? own_ : shared),
        width_(width),
        out_(run.session.device) {}

  Station& station;

  Task prepare(Block<SquareLane>& block) {
    const std::vector<const Fold*> folds = folds_of(block);
    const Index count = std::ssize(folds), n = columns_.raw.cols();
    if (per_fold_) co_await build(*block.lanes[0]);
    std::vector<double> levels(count, 0.0);
    if (view_.has_kernel()) {
      // A kernel less its constant may have a zero diagonal, and its mean then gives the trace.
      out_.set_product(square_.matrix, station.send_shares(n, folds));
      const auto means = co_await station.fetch(out_);
      station.for_each(count, n, [&](Index k) {
        const Fold& fold = *folds[k];
        for (Index i = 0; i < fold.n_train; ++i)
          levels[k] += fold.weight(i) * std::abs(means(fold.x_rows[i], k));
        if (view_.keeps) block.lanes[k]->kernel_means = means.col(k)(fold.x_rows);
      });
    }
    station.for_each(count, n, [&](Index k) {
      const Fold& fold = *folds[k];
      double trace = levels[k];
      for (Index i = 0; i < fold.n_train; ++i)
        trace += fold.weight(i) * std::abs(square_.diagonal[fold.x_rows[i]]);
      block.lanes[k]->set_trace(trace);
      block.lanes[k]->doubted = !per_fold_ && spoils_shared_matrix(view_, fold, trace);
    });
  }

  Task serve(Block<SquareLane>&, std::span<SquareLane* const> waiting) {
    const std::vector<Order<SquareLane>> all = orders_of(waiting);
    const Index n = columns_.raw.cols();
    for (Index first = 0; first < std::ssize(all); first += width_) {
      const Order<SquareLane>* orders = &all[first];
      const Index count = std::min(width_, std::ssize(all) - first);
      out_.set_product(square_.matrix, station.send(n, count, [&](Index k, double* values) {
        orders[k].lane->scatter(orders[k].lane->input(orders[k].index), values);
      }));
      const auto products = co_await station.fetch(out_);
      station.for_each(count, n, [&](Index k) {
        orders[k].lane->gather(products.col(k).data(), orders[k].lane->output(orders[k].index));
      });
    }
  }

 private:
  Task build(SquareLane& lane) {
    const Fold* const fold = &lane.fold;
    const std::span<const Fold* const> only(&fold, 1);
    std::vector<Scaled> scalings;
    columns_.centre_on(fold->x_train());
    co_await columns_.measure(station, only, out_, scalings);
    ColumnScaling& scaling = scalings[0].columns;
    own_.build(view_, columns_.raw,
               view_.model.kernel == Kernel::rbf ? columns_.shift : scaling.mean, scaling.factor,
               kernel_gamma(view_.model, scaling.total_variance, scaling.mean.size()),
               columns_.shifted, station.session.team);
    if (view_.keeps) lane.columns = std::move(scaling);
  }

  const View& view_;
  bool per_fold_;
  Columns columns_;
  Square own_;
  const Square& square_;
  Index width_;
  Tensor out_;
};

void run_square(const Run& run) {
  const View& view = run.view;
  const Tensor& raw = run.session.resident(view.source.x, view.scaled());
  const double n = run.rows(), p = run.cols(), tables = run.sharing == Sharing::all ? 2 : 3;
  const Index width =
      run.width(run.copies() * (n * (n + 2) + (tables * n + 3) * p), n + std::max(n, p), 2 * n,
                view.has_kernel() ? "The kernel matrix" : "The Gram matrix");
  Square shared(run.session.device);
  if (run.sharing == Sharing::all) {
    // Distances do not depend on the centre, so every fold has the same radial kernel.
    const bool shifted = view.has_kernel() ? view.model.kernel == Kernel::rbf : view.centred();
    Tensor work(run.session.device);
    shared.build(view, raw, view.source.x.shift(shifted), Vector::Ones(raw.rows()),
                 view.model.gamma, work, run.session.team);
  }
  run_blocks<SquareForm>(run, width, shared, width);
}

}  // namespace latentcv::device
