# Defines shardsmith::arrow, which the public headers need, and shardsmith_arrow_modules, with Parquet
# and S3. They come from PyPI's pyarrow or, with SHARDSMITH_SYSTEM_ARROW, from an installed Arrow C++.

add_library(shardsmith_arrow INTERFACE)
add_library(shardsmith::arrow ALIAS shardsmith_arrow)
add_library(shardsmith_arrow_modules INTERFACE)

if(SHARDSMITH_SYSTEM_ARROW)
  find_package(Arrow 27 CONFIG REQUIRED)
  find_package(Parquet CONFIG REQUIRED)
  target_link_libraries(shardsmith_arrow INTERFACE Arrow::arrow_shared)
  target_link_libraries(shardsmith_arrow_modules INTERFACE Parquet::parquet_shared)
  find_package(ArrowS3 CONFIG QUIET)
  if(ArrowS3_FOUND)
    target_link_libraries(shardsmith_arrow_modules INTERFACE ArrowS3::arrow_s3_shared)
  endif()
  return()
endif()

set(PYARROW_DIR "${SHARDSMITH_PYARROW_DIR}")
if(NOT PYARROW_DIR)
  execute_process(COMMAND "${Python_EXECUTABLE}" -c "import pyarrow; print(pyarrow.__path__[0], end='')"
                  OUTPUT_VARIABLE PYARROW_DIR ERROR_QUIET)
endif()
set(PYARROW_SO_VERSION 2700)
if(NOT EXISTS "${PYARROW_DIR}/libarrow.so.${PYARROW_SO_VERSION}")
  message(FATAL_ERROR "The build takes Arrow from PyPI's pyarrow 27.0, which `make build` and pip fetch "
                      "by themselves. Otherwise set SHARDSMITH_PYARROW_DIR to a folder that has it.")
endif()

# The wheel has no unversioned library names, so they are linked by full path.
target_include_directories(shardsmith_arrow SYSTEM INTERFACE "${PYARROW_DIR}/include")
target_link_libraries(shardsmith_arrow INTERFACE "${PYARROW_DIR}/libarrow.so.${PYARROW_SO_VERSION}")
target_link_libraries(
  shardsmith_arrow_modules INTERFACE "${PYARROW_DIR}/libarrow_s3.so.${PYARROW_SO_VERSION}"
                                     "${PYARROW_DIR}/libparquet.so.${PYARROW_SO_VERSION}")
