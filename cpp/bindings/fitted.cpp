#include "settings.hpp"

namespace latentcv::bindings {
namespace {

using namespace pybind11::literals;
using Object = const py::object&;

// A fitted model in the core's terms. Translating it would take longer than predicting a few rows.
class HeldFit {
 public:
  HeldFit(const py::dict& settings, const py::dict& arrays)
      : model_(to_model(settings)), state_(borrowed_.state(arrays)) {
    prepared_ = prepare_predictions(model_, state_);
    for (const auto& [name, table] : view(prepared_)) state_[name] = table;
  }

  py::array transform(Object rows, int threads, Object device) const {
    const Model model = placed(device);
    Borrowed borrowed;
    const Table x = borrowed.table(rows);
    const ExecutionOptions run = interruptible(threads);
    return to_numpy(without_gil([&] { return latentcv::transform(model, state_, x, run); }));
  }

  py::array predict(Object rows, std::vector<Index> counts, std::string_view output, int threads,
                    Object device, Object covariates) const {
    Model model = placed(device);
    model.counts = std::move(counts);
    Borrowed borrowed;
    const Table x = borrowed.table(rows);
    const auto others = borrowed.span<double>(covariates);
    const ExecutionOptions run = interruptible(threads);
    const Outputs outputs{output == "values", output == "scores", output == "labels"};
    Predictions prediction =
        without_gil([&] { return latentcv::predict(model, state_, x, others, run, outputs); });
    if (outputs.labels) return to_numpy(std::move(prediction.labels));
    return to_numpy(std::move(outputs.scores ? prediction.scores : prediction.values));
  }

 private:
  Model placed(Object device) const {
    Model model = model_;
    model.device = to_device(device);
    return model;
  }

  Borrowed borrowed_;
  Model model_;
  State prepared_;
  StateView state_;
};

py::dict run_fit(const HeldData& held, const py::dict& settings, int threads) {
  const Model model = to_model(settings);
  const ExecutionOptions run = interruptible(threads);
  return to_dict(without_gil([&] { return fit(held.data, model, run); }));
}

py::tuple run_coefficients(const py::dict& state, Index count, bool discriminant) {
  Borrowed borrowed;
  Coefficients found = coefficients(borrowed.state(state), count, discriminant);
  return py::make_tuple(to_numpy(std::move(found.slopes)), to_numpy(std::move(found.intercepts)));
}

py::array run_selectivity_ratio(const py::dict& state) {
  Borrowed borrowed;
  return to_numpy(selectivity_ratio(borrowed.state(state)));
}

py::array run_y_scores(const py::dict& state) {
  Borrowed borrowed;
  return to_numpy(y_scores(borrowed.state(state)));
}

double run_explained_x(const py::dict& state) {
  Borrowed borrowed;
  return explained_x(borrowed.state(state));
}

py::array run_reconstruct_x(const py::dict& state, Object scores, Object orthogonal_scores) {
  Borrowed borrowed;
  const StateView arrays = borrowed.state(state);
  const auto rows = static_cast<Index>(py::len(scores));
  const auto predictive = borrowed.span<double>(scores),
             orthogonal = borrowed.span<double>(orthogonal_scores);
  return to_numpy(without_gil([&] { return reconstruct_x(arrays, rows, predictive, orthogonal); }));
}

py::tuple run_distances(const py::dict& state, Object x, int threads) {
  Borrowed borrowed;
  const StateView arrays = borrowed.state(state);
  const Table rows = borrowed.table(x);
  const ExecutionOptions run = interruptible(threads);
  Distances found = without_gil([&] { return distances(arrays, rows, run); });
  return py::make_tuple(to_numpy(std::move(found.hotelling_t2)),
                        to_numpy(std::move(found.q_residuals)));
}

}  // namespace

void bind_fitted(py::module_& module) {
  module.def("fit", run_fit, "data"_a, "model"_a, "threads"_a);
  py::class_<HeldFit>(module, "Fit", py::module_local())
      .def(py::init<const py::dict&, const py::dict&>(), "model"_a, "state"_a)
      .def("transform", &HeldFit::transform)
      .def("predict", &HeldFit::predict);
  module.def("coefficients", run_coefficients, "state"_a, "count"_a, "discriminant"_a = false);
  module.def("selectivity_ratio", run_selectivity_ratio, "state"_a);
  module.def("y_scores", run_y_scores, "state"_a);
  module.def("explained_x", run_explained_x, "state"_a);
  module.def("reconstruct_x", run_reconstruct_x, "state"_a, "scores"_a, "orthogonal_scores"_a);
  module.def("distances", run_distances, "state"_a, "X"_a, "threads"_a);
}

}  // namespace latentcv::bindings
