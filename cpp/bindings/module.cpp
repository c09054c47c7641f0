#include "convert.hpp"
#include "uncertainty.hpp"

namespace latentcv::bindings {
namespace {

using namespace pybind11::literals;
using Object = const py::object&;

HeldData make_data(Object x, std::vector<Index> shape, Object coordinates, Object y, Object labels,
                   Code classes, Object weights, Object y_extra, Object covariates, Object groups,
                   Object strata, Index rows) {
  Borrowed borrowed;
  Inputs inputs;
  inputs.x = x.is_none() ? Table{.rows = rows} : borrowed.table(x);
  inputs.shape = std::move(shape);
  if (!coordinates.is_none()) inputs.coordinates = to_vector<double>(coordinates);
  inputs.y = borrowed.span<double>(y);
  inputs.labels = borrowed.span<Code>(labels);
  inputs.classes = classes;
  inputs.y_extra = borrowed.span<double>(y_extra);
  inputs.covariates = borrowed.span<double>(covariates);
  inputs.groups = borrowed.span<Code>(groups);
  inputs.strata = borrowed.span<Code>(strata);
  if (PyCallable_Check(weights.ptr())) {
    inputs.weights_of = [function = hold(weights)](std::span<const Code> train) {
      return in_python([&] { return to_vector<double>((*function)(rows_to_numpy(train))); });
    };
  } else {
    inputs.weights = borrowed.span<double>(weights);
  }
  return {std::move(borrowed), Data(std::move(inputs))};
}

// Python reads these, so that it never has to repeat them.
void bind_tables(py::module_& module) {
  py::list statuses;
  py::dict advice, metrics;
  for (const StatusInfo& status : kStatuses) {
    statuses.append(status.name);
    if (status.failed) advice[status.name] = status.advice;
  }
  using enum MetricInfo::Trait;
  constexpr std::pair<const char*, MetricInfo::Trait> kTraits[] = {
      {"greater_is_better", greater_is_better}, {"report_only", report_only},
      {"probabilities", probabilities},         {"pools_responses", pools_responses},
      {"needs_spread", needs_spread},           {"leave_one_out_bias", leave_one_out_bias}};
  for (const MetricInfo& metric : built_in_metrics()) {
    py::set traits;
    const bool either = metric.problem == Problem::either;
    if (either || metric.problem == Problem::regression) traits.add("regression");
    if (either || metric.problem == Problem::classes) traits.add("classes");
    if (metric.problem == Problem::curves) traits.add("curves");
    for (const auto& [name, trait] : kTraits) {
      if (metric.has(trait)) traits.add(name);
    }
    metrics[py::str(metric.name)] = traits;
  }
  module.attr("STATUSES") = statuses;
  module.attr("FAILURE_ADVICE") = advice;
  module.attr("METRICS") = metrics;
  module.attr("OPERATORS") = kOperatorNames;
}

void bind_errors(py::module_& module) {
  py::register_local_exception<FitError>(module, "FitError", PyExc_RuntimeError);
  py::register_local_exception<BackendError>(module, "BackendError", PyExc_RuntimeError);
  py::register_local_exception<TooLargeError>(
      module, "TooLargeError",
      py::make_tuple(py::handle(PyExc_MemoryError), py::handle(PyExc_ValueError)));
  // The module keeps the class alive.
  static py::handle cell_error;
  cell_error = py::exception<CellError>(module, "CellError", PyExc_ValueError);
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(thrown);
    } catch (CallbackError& error) {
      error.original.restore();
    } catch (const CellError& error) {
      const py::object raised = cell_error(error.what());
      raised.attr("row") = error.row;
      raised.attr("column") = error.col;
      py::set_error(cell_error, raised);
    }
  });
}

}  // namespace

PYBIND11_MODULE(_core, module) {
  module.attr("__version__") = LATENTCV_VERSION;
  module.attr("OUTER_TEST") = kOuterTest;
  module.attr("TRAIN_ONLY") = kTrainOnly;
  module.attr("UNUSED") = kUnused;
  bind_tables(module);
  const Build made = build();
  module.attr("BUILD") = py::dict("level"_a = made.level, "instructions"_a = made.instructions,
                                  "threading"_a = made.threading, "compiler"_a = made.compiler,
                                  "eigen"_a = made.eigen);
  module.def("max_threads", max_threads);
  // os.environ would add a sixth to the time of a small prediction.
  module.def("has_backend_variable", [] { return std::getenv("LATENTCV_BACKEND") != nullptr; });
  bind_errors(module);

  const py::none none;
  py::class_<HeldData>(module, "Data", py::module_local())
      .def(py::init(&make_data), "X"_a, py::kw_only(), "shape"_a = py::tuple(),
           "coordinates"_a = none, "y"_a = none, "labels"_a = none, "n_classes"_a = 0,
           "weights"_a = none, "y_extra"_a = none, "covariates"_a = none, "groups"_a = none,
           "strata"_a = none, "n_rows"_a = 0)
      .def("duplicates",
           [](const HeldData& held) {
             return to_numpy(without_gil([&] { return held.data.duplicates(); }));
           })
      .def("suspects",
           [](const HeldData& held) {
             const Suspects found = without_gil([&] { return held.data.suspects(); });
             return py::make_tuple(found.response_copies, found.counters, found.far_rows);
           })
      .def("fingerprint", [](const HeldData& held) {
        return without_gil([&] { return held.data.fingerprint(); });
      });
  bind_validation(module);
  bind_fitted(module);
  bind_selection(module);
  bind_fpca(module);
  bind_steps(module);
  bind_uncertainty(module);
  stop_calls_at_exit();
}

}  // namespace latentcv::bindings
