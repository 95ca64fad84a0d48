execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
# nanobind builds for the stable ABI only where this target exists. CMake defines it from 3.26 on,
# and on Linux it is no different.
if(NOT TARGET Python::SABIModule)
  add_library(Python::SABIModule ALIAS Python::Module)
  set(Python_SOSABI abi3)
endif()
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core STABLE_ABI NOMINSIZE NB_SUPPRESS_WARNINGS ${bindings})
target_link_libraries(_core PRIVATE shardsmith::shardsmith shardsmith_warnings)
target_link_options(_core PRIVATE "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import numpy; print(numpy.get_include())"
                OUTPUT_VARIABLE numpy_include OUTPUT_STRIP_TRAILING_WHITESPACE)
target_include_directories(_core SYSTEM PRIVATE "${numpy_include}")
compile_by_folder(_core)
# Converting rows calls Python once for each value.
target_compile_options(_core PRIVATE -fno-plt)
# GCC 12 gives false warnings for std::optional inside nanobind.
target_compile_options(_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# The package's native files: a private Arrow, and copies of our own that are bound to it.
cmake_path(GET Python_EXECUTABLE PARENT_PATH python_programs)
find_program(PATCHELF patchelf HINTS "${python_programs}" REQUIRED)
set(native "${CMAKE_CURRENT_BINARY_DIR}/native")
set(script "${PROJECT_SOURCE_DIR}/scripts/private-arrow")
set(private_arrow "${Python_EXECUTABLE}" "${script}" --patchelf "${PATCHELF}"
                  --compiler "${CMAKE_CXX_COMPILER}" "${PYARROW_DIR}" "${native}")
add_custom_command(OUTPUT arrow.stamp COMMAND ${private_arrow} COMMAND touch arrow.stamp
                   DEPENDS "${script}" "${PYARROW_DIR}/libarrow.so.${PYARROW_SO_VERSION}"
                   COMMENT "Making a private Arrow" VERBATIM)
add_custom_command(
  OUTPUT bound.stamp
  COMMAND ${private_arrow} --bind $<TARGET_FILE:shardsmith> $<TARGET_FILE:shardsmith_command>
          $<TARGET_FILE:_core>
  COMMAND touch bound.stamp
  DEPENDS "${script}" shardsmith shardsmith_command _core
  COMMENT "Binding the package to its Arrow" VERBATIM)
add_custom_target(python_package ALL DEPENDS arrow.stamp bound.stamp)

# The component `python` is the whole package, laid out as in site-packages.
set(only_there COMPONENT python EXCLUDE_FROM_ALL)
install(DIRECTORY "${native}/" DESTINATION shardsmith USE_SOURCE_PERMISSIONS ${only_there})
install(DIRECTORY shardsmith _shardsmith_chats DESTINATION . ${only_there} PATTERN __pycache__ EXCLUDE)
install(FILES _shardsmith_command.py DESTINATION . ${only_there})

# xarray finds an engine by a package's metadata, which a wheel gets from pyproject.toml.
if(NOT SKBUILD)
  set(about "shardsmith-${PROJECT_VERSION}.dist-info")
  file(CONFIGURE OUTPUT "${about}/METADATA"
       CONTENT "Metadata-Version: 2.1\nName: shardsmith\nVersion: ${PROJECT_VERSION}\n")
  file(CONFIGURE OUTPUT "${about}/entry_points.txt"
       CONTENT "[xarray.backends]\nshardsmith = shardsmith._xarray:Backend\n")
  # Without this, pip would refuse to install a wheel over it.
  file(CONFIGURE OUTPUT "${about}/RECORD"
       CONTENT "${about}/METADATA,,\n${about}/entry_points.txt,,\n${about}/RECORD,,\n")
  install(DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${about}" DESTINATION . ${only_there})
endif()
