#include "convert.hpp"

namespace latentcv::bindings {
namespace {

using namespace pybind11::literals;
using Object = const py::object&;

// A fitted model and new rows, in the core's terms.
struct Applied {
  Applied(const py::dict& arrays, Object rows, int threads)
      : state(borrowed.state(arrays)), x(borrowed.table(rows)), run(running(threads)) {}

  Borrowed borrowed;
  StateView state;
  Table x;
  Running run;
};

py::dict run_fit(const HeldData& held, const py::dict& settings, int threads) {
  const Model model = to_model(settings);
  const Running run = running(threads);
  return to_dict(without_gil([&] { return fit(held.data, model, run); }));
}

py::array run_transform(const py::dict& settings, const py::dict& state, Object x, int threads) {
  const Model model = to_model(settings);
  const Applied to(state, x, threads);
  return to_numpy(without_gil([&] { return transform(model, to.state, to.x, to.run); }));
}

py::tuple run_predict(const py::dict& settings, const py::dict& state, Object x, int threads,
                      Object covariates) {
  const Model model = to_model(settings);
  Applied to(state, x, threads);
  const auto others = to.borrowed.span<double>(covariates);
  Predictions said = without_gil([&] { return predict(model, to.state, to.x, others, to.run); });
  return py::make_tuple(to_numpy(std::move(said.values)), to_numpy(std::move(said.scores)),
                        to_numpy(std::move(said.labels)));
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

py::tuple run_distances(const py::dict& state, Object x, int threads) {
  const Applied to(state, x, threads);
  Distances found = without_gil([&] { return distances(to.state, to.x, to.run); });
  return py::make_tuple(to_numpy(std::move(found.hotelling_t2)),
                        to_numpy(std::move(found.q_residuals)));
}

}  // namespace

void bind_fitted(py::module_& module) {
  module.def("fit", run_fit, "data"_a, "model"_a, "threads"_a);
  module.def("transform", run_transform, "model"_a, "state"_a, "X"_a, "threads"_a);
  module.def("predict", run_predict, "model"_a, "state"_a, "X"_a, "threads"_a,
             "covariates"_a = py::none());
  module.def("coefficients", run_coefficients, "state"_a, "count"_a, "discriminant"_a = false);
  module.def("selectivity_ratio", run_selectivity_ratio, "state"_a);
  module.def("distances", run_distances, "state"_a, "X"_a, "threads"_a);
}

}  // namespace latentcv::bindings
