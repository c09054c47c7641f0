#include "convert.hpp"

namespace latentcv::bindings {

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

}  // namespace latentcv::bindings
