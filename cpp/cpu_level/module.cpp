// Runs on any processor, so that import can ask before it loads a core that might not.

#include <Python.h>

#include "level.hpp"

namespace {

int fill(PyObject* module) {
  return PyModule_AddStringConstant(module, "LEVEL", latentcv::processor::best_level());
}

PyModuleDef_Slot slots[] = {{Py_mod_exec, reinterpret_cast<void*>(fill)}, {0, nullptr}};
PyModuleDef definition = {
    PyModuleDef_HEAD_INIT, "_processor", nullptr, 0, nullptr, slots, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit__processor() { return PyModuleDef_Init(&definition); }
