#include "convert.hpp"

#include "latentcv/device.hpp"

namespace latentcv::bindings {
namespace {

template <class Enum>
Enum named(const std::string& name, std::initializer_list<const char*> names) {
  int value = 0;
  for (const char* known : names) {
    if (name == known) return static_cast<Enum>(value);
    ++value;
  }
  throw std::invalid_argument("The core has no option named '" + name + "'.");
}

py::object lookup(const py::dict& settings, const char* key) {
  PyObject* const value = PyDict_GetItemString(settings.ptr(), key);
  return value ? py::reinterpret_borrow<py::object>(value) : py::none();
}

template <class T>
void read(const py::dict& settings, const char* key, T& field) {
  const py::object value = lookup(settings, key);
  if (value.is_none()) return;
  try {
    field = value.cast<T>();
  } catch (const py::cast_error&) {
    throw std::invalid_argument(std::string(key) + "=" + std::string(py::repr(value)) +
                                " has the wrong type or is out of range.");
  }
}

template <class Enum>
void read(const py::dict& settings, const char* key, Enum& field,
          std::initializer_list<const char*> names) {
  if (const py::object name = lookup(settings, key); !name.is_none())
    field = named<Enum>(py::str(name), names);
}

py::array copy_to_numpy(const Array<double>& array) { return to_numpy(Array<double>(array)); }

Preprocess to_preprocess(py::object callable) {
  return [function = hold(std::move(callable))](auto train, auto scored, auto responses) {
    return in_python([&] {
      const py::tuple result =
          (*function)(rows_to_numpy(train), rows_to_numpy(scored), rows_to_numpy(responses));
      Borrowed borrowed;
      const Table table = borrowed.table(result[0]);
      return Preprocessed{table, to_vector<Index>(result[1]), hold(borrowed.owner()),
                          to_vector<double>(result[2])};
    });
  };
}

Folds to_folds(const py::dict& options, const char* key) {
  Folds folds;
  const py::object given = lookup(options, key);
  if (!PyCallable_Check(given.ptr())) {
    read(options, key, folds.count);
    return folds;
  }
  read(options, (std::string(key) + "_reads_y").c_str(), folds.reads_responses);
  folds.splitter = [function = hold(given)](auto rows, auto responses, Code repeat, Code outer) {
    return in_python([&] {
      std::vector<Codes> partitions;
      for (const auto labels :
           (*function)(rows_to_numpy(rows), rows_to_numpy(responses), repeat, outer)) {
        partitions.push_back(to_vector<Code>(labels));
      }
      return partitions;
    });
  };
  return folds;
}

Metric to_metric(const py::object& given) {
  if (py::isinstance<py::str>(given)) return {given.cast<std::string>()};
  const py::dict settings = given;
  Metric metric{"custom"};
  metric.function = [function = hold(lookup(settings, "function"))](
                        auto rows, const Array<double>& prediction) {
    return in_python([&] {
      return double{py::float_((*function)(rows_to_numpy(rows), copy_to_numpy(prediction)))};
    });
  };
  read(settings, "greater_is_better", metric.greater_is_better);
  read(settings, "uses_scores", metric.uses_scores);
  return metric;
}

void check_signals(double) {
  const py::gil_scoped_acquire gil;
  if (PyErr_CheckSignals() != 0) throw py::error_already_set();
}

std::function<void(double)> to_poll(py::object progress) {
  if (progress.is_none()) return check_signals;
  return [function = hold(std::move(progress))](double share) {
    check_signals(share);
    const py::gil_scoped_acquire gil;
    (*function)(share);
  };
}

}  // namespace

CallbackError::CallbackError(const py::error_already_set& error)
    : std::runtime_error(py::str("{}: {}")
                             .format(error.type().attr("__name__"), error.value())
                             .cast<std::string>()),
      original(error) {}

std::shared_ptr<const py::object> hold(py::object object) {
  return {new py::object(std::move(object)), [](const py::object* held) {
            const py::gil_scoped_acquire gil;
            delete held;
          }};
}

py::array rows_to_numpy(std::span<const Code> rows) {
  return to_numpy(std::vector<Index>(rows.begin(), rows.end()));
}

py::array Borrowed::aligned(const py::array& array) {
  return array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_ ? array
                                                                 : py::array(array.attr("copy")());
}

Table Borrowed::table(const py::object& object) {
  const bool single_precision = py::isinstance<py::array_t<float>>(object);
  py::array array = aligned(single_precision || py::isinstance<py::array_t<double>>(object)
                                ? py::reinterpret_borrow<py::array>(object)
                                : py::array_t<double>(object));
  if (array.ndim() < 2)
    throw std::invalid_argument("The core takes tables of at least two dimensions.");
  const Index size = array.itemsize();
  if (array.ndim() > 2 && array.strides(0) == size) {
    std::vector<Index> starts{0};
    for (Index axis = 1; axis < array.ndim(); ++axis) {
      for (Index start : std::exchange(starts, {})) {
        for (Index i = 0; i < array.shape(axis); ++i)
          starts.push_back(start + i * (array.strides(axis) / size));
      }
    }
    const py::array listed = to_numpy(std::move(starts));
    kept_.insert(kept_.end(), {array, listed});
    return {array.data(),
            array.shape(0),
            listed.size(),
            1,
            0,
            single_precision,
            static_cast<const Index*>(listed.data())};
  }
  if (array.ndim() > 2) array = array.attr("reshape")(array.shape(0), -1);
  const auto stride = [&](int axis) {
    return array.shape(axis) > 1 ? array.strides(axis) / size : 1;
  };
  if (stride(0) != 1 && stride(1) != 1) array = array.attr("copy")();
  kept_.push_back(array);
  return {array.data(), array.shape(0), array.shape(1), stride(0), stride(1), single_precision};
}

StateView Borrowed::state(const py::dict& arrays) {
  StateView view;
  for (const auto& [name, array] : arrays) {
    const bool usable = Dense<double>::check_(array);
    const auto given = py::reinterpret_borrow<py::object>(array);
    view.emplace(name.cast<std::string_view>(), table(usable ? given : Dense<double>(given)));
  }
  return view;
}

py::dict to_dict(State&& state) {
  py::dict arrays;
  for (auto& [name, array] : state) arrays[py::str(name)] = to_numpy(std::move(array));
  return arrays;
}

const Device* to_device(const py::object& open) {
  if (open.is_none()) return nullptr;
  const void* device = PyCapsule_GetPointer(open().ptr(), Device::kCapsule);
  if (!device) throw py::error_already_set();
  return static_cast<const Device*>(device);
}

Model to_model(const py::dict& settings) {
  Model model;
  read(settings, "method", model.method, {"simpls", "nipals", "svd", "opls", "ncpls", "fpca"});
  read(settings, "scaling", model.scaling,
       {"none", "center", "autoscale", "pareto", "scale", "dimension_sd"});
  read(settings, "kernel", model.kernel, {"linear", "rbf", "poly"});
  read(settings, "counts", model.counts);
  read(settings, "scale_y", model.scale_y);
  read(settings, "n_orthogonal", model.n_orthogonal);
  read(settings, "gamma", model.gamma);
  read(settings, "degree", model.degree);
  read(settings, "coef0", model.coef0);
  read(settings, "multilinear", model.multilinear);
  read(settings, "orthogonalize_modes", model.orthogonalize_modes);
  read(settings, "center_y", model.center_y);
  read(settings, "max_iter", model.max_iter);
  read(settings, "tol", model.tol);
  read(settings, "variance_share", model.variance_share);
  read(settings, "firth", model.firth);
  read(settings, "gap_blocks", model.gap_blocks);
  read(settings, "gap_buffer", model.gap_buffer);
  if (const py::object grid = lookup(settings, "grid"); !grid.is_none())
    model.grid = to_vector<double>(grid);
  if (const py::object decision = lookup(settings, "decision"); PyCallable_Check(decision.ptr())) {
    model.decide = [function = hold(decision)](const Array<double>& indicators) {
      return in_python([&] { return to_vector<Code>((*function)(copy_to_numpy(indicators))); });
    };
  } else {
    read(settings, "decision", model.decision, {"lda", "argmax"});
  }
  model.device = to_device(lookup(settings, "device"));
  const py::object weights = lookup(settings, "class_weight");
  model.balance_classes = py::isinstance<py::str>(weights);
  if (!model.balance_classes && !weights.is_none())
    model.class_weights = to_vector<double>(weights);
  return model;
}

std::vector<Model> to_models(const py::sequence& given) {
  std::vector<Model> models;
  std::map<PyObject*, std::shared_ptr<const Preprocess>> steps;
  for (const py::dict settings : given) {
    models.push_back(to_model(settings));
    const py::object preprocess = lookup(settings, "preprocess");
    if (preprocess.is_none()) continue;
    auto& shared = steps[preprocess.ptr()];
    if (!shared) shared = std::make_shared<const Preprocess>(to_preprocess(preprocess));
    models.back().preprocess = shared;
  }
  return models;
}

Rule to_rule(const py::object& rule) {
  if (!PyCallable_Check(rule.ptr()))
    return {named<Rule::Kind>(py::str(rule), {"best", "one_se", "median"})};
  return {Rule::best, [function = hold(rule)](const Array<double>& scores) {
            return in_python([&] { return (*function)(copy_to_numpy(scores)).cast<Index>(); });
          }};
}

Aggregate to_aggregate(const std::string& name) {
  return named<Aggregate>(name, {"pooled", "mean"});
}

Scheme to_scheme(const std::string& name) {
  return named<Scheme>(name, {"rows", "blocks", "groups", "within_groups"});
}

Options to_options(const py::dict& settings) {
  Options options;
  options.outer = to_folds(settings, "outer");
  options.inner = to_folds(settings, "inner");
  read(settings, "repeats", options.repeats);
  read(settings, "predictions", options.predictions);
  read(settings, "splits_by_x", options.splits_by_x);
  read(settings, "seed", options.seed);
  read(settings, "threads", options.threads);
  read(settings, "operator", options.forced_operator);
  if (settings.contains("aggregate"))
    options.aggregate = to_aggregate(py::str(settings["aggregate"]));
  if (settings.contains("metric")) options.metric = to_metric(settings["metric"]);
  if (settings.contains("rule")) options.rule = to_rule(settings["rule"]);
  options.progress = to_poll(lookup(settings, "progress"));
  return options;
}

ExecutionOptions execution(int threads) { return {threads, check_signals}; }

}  // namespace latentcv::bindings
