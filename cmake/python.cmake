# The extension modules: _core.<level> for each level, and _processor, which tells import the best.

# The bindings see only the public headers, which hold no vector code, so all levels share them.
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
add_library(latentcv_bindings OBJECT ${binding_sources})
latentcv_configure(latentcv_bindings)
set_target_properties(latentcv_bindings PROPERTIES UNITY_BUILD ${LATENTCV_UNITY})
target_include_directories(latentcv_bindings PRIVATE cpp/include)
target_compile_definitions(latentcv_bindings PRIVATE LATENTCV_VERSION="${PROJECT_VERSION}")
target_link_libraries(latentcv_bindings PRIVATE pybind11::module pybind11::opt_size)

function(latentcv_add_module target)
  Python_add_library(${target} MODULE WITH_SOABI ${ARGN})
  latentcv_configure(${target})
  # Hidden visibility alone would still export the standard library's templates.
  if(APPLE)
    target_link_options(${target} PRIVATE "LINKER:-exported_symbol,_PyInit_*" LINKER:-dead_strip)
  elseif(UNIX)
    target_link_options(${target} PRIVATE
      "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/module.map" LINKER:--gc-sections)
  endif()
  install(TARGETS ${target} LIBRARY DESTINATION latentcv COMPONENT python)
endfunction()

latentcv_add_module(_processor cpp/cpu_level/module.cpp)
foreach(level IN LISTS levels)
  latentcv_add_module(_core_${level} $<TARGET_OBJECTS:latentcv_bindings>)
  target_link_libraries(_core_${level} PRIVATE latentcv::core_${level})
  # The dot hides it from tools that import every module of a package.
  set_target_properties(_core_${level} PROPERTIES OUTPUT_NAME _core.${level})
endforeach()
