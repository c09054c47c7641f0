// Python's dicts of settings as the core's models and options. A key that nothing reads is an
// error.
#pragma once

#include "convert.hpp"

namespace latentcv::bindings {

Model to_model(const py::dict& settings);
std::vector<Model> to_models(const py::sequence& settings);
Options to_options(const py::dict& settings);

/// Calls `open` for a GPU module's capsule. None gives null, which is the CPU.
const Device* to_device(const py::object& open);
Rule to_rule(const py::object& rule);
Aggregate to_aggregate(const std::string& name);
Scheme to_scheme(const std::string& name);

/// Runs on this many threads, and watches for Ctrl-C.
ExecutionOptions interruptible(int threads);

}  // namespace latentcv::bindings
