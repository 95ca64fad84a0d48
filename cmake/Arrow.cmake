# Defines shardsmith::arrow, which brings Arrow and Parquet: from the pyarrow that
# Python_EXECUTABLE imports or, with SHARDSMITH_SYSTEM_ARROW, from an installed Arrow C++.

add_library(shardsmith_arrow INTERFACE)
add_library(shardsmith::arrow ALIAS shardsmith_arrow)

if(SHARDSMITH_SYSTEM_ARROW)
  find_package(Arrow 27 CONFIG REQUIRED)
  find_package(Parquet CONFIG REQUIRED)
  target_link_libraries(shardsmith_arrow INTERFACE Arrow::arrow_shared Parquet::parquet_shared)
  find_package(ArrowS3 CONFIG QUIET)
  if(ArrowS3_FOUND)
    target_link_libraries(shardsmith_arrow INTERFACE ArrowS3::arrow_s3_shared)
  endif()
  return()
endif()

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import pyarrow as p; print(p.__path__[0], p.cpp_build_info.so_version, sep=';', end='')"
  OUTPUT_VARIABLE pyarrow_facts
  RESULT_VARIABLE pyarrow_missing)
if(pyarrow_missing)
  message(FATAL_ERROR "${Python_EXECUTABLE} cannot import pyarrow. `make build` sets one up.")
endif()
list(GET pyarrow_facts 0 PYARROW_DIR)
list(GET pyarrow_facts 1 PYARROW_SO_VERSION)

# The wheel has no unversioned library names, so they are linked by full path.
target_include_directories(shardsmith_arrow SYSTEM INTERFACE "${PYARROW_DIR}/include")
target_link_libraries(shardsmith_arrow INTERFACE "${PYARROW_DIR}/libarrow.so.${PYARROW_SO_VERSION}"
                                                 "${PYARROW_DIR}/libarrow_s3.so.${PYARROW_SO_VERSION}"
                                                 "${PYARROW_DIR}/libparquet.so.${PYARROW_SO_VERSION}")
