# The headers, the libraries and the package that find_package(latentcv) reads.

include(CMakePackageConfigHelpers)
if(SKBUILD)
  set(CMAKE_INSTALL_INCLUDEDIR latentcv/include)
  set(CMAKE_INSTALL_LIBDIR latentcv/lib)
endif()
include(GNUInstallDirs)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/latentcv)

list(TRANSFORM levels PREPEND latentcv_core_ OUTPUT_VARIABLE cores)
install(TARGETS ${cores} EXPORT latentcv
        ARCHIVE COMPONENT core INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY cpp/include/latentcv TYPE INCLUDE COMPONENT core)
install(EXPORT latentcv NAMESPACE latentcv:: FILE latentcvTargets.cmake
        DESTINATION ${package_dir} COMPONENT core)

configure_file(cmake/latentcvConfig.cmake.in package/latentcvConfig.cmake @ONLY)
write_basic_package_version_file(package/latentcvConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(DIRECTORY ${PROJECT_BINARY_DIR}/package/ DESTINATION ${package_dir} COMPONENT core)
