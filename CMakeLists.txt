cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version_line REGEX "^version = ")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(shardsmith VERSION ${version} LANGUAGES C CXX)

option(SHARDSMITH_PYTHON "Build the Python package" ON)
option(SHARDSMITH_TESTS "Build the C++ tests" OFF)
option(SHARDSMITH_UNITY "Compile each folder as one unit" ON)
option(SHARDSMITH_WERROR "Treat warnings as errors" OFF)
option(SHARDSMITH_SYSTEM_ARROW "Use an installed Arrow C++ in place of pyarrow's" OFF)
set(SHARDSMITH_PYARROW_DIR "" CACHE PATH "The pyarrow to take Arrow from, if not Python's own")
set(SHARDSMITH_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize")

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

find_program(CCACHE ccache)
if(CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER "${CCACHE}")
endif()

if(SHARDSMITH_SANITIZE)
  add_compile_options(-fsanitize=${SHARDSMITH_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${SHARDSMITH_SANITIZE})
endif()

add_library(shardsmith_warnings INTERFACE)
# GCC 12 gives false -Wrestrict warnings inside std::string.
target_compile_options(
  shardsmith_warnings INTERFACE -Wall -Wextra -Wno-missing-field-initializers
                                $<$<CXX_COMPILER_ID:GNU>:-Wno-restrict -Wno-subobject-linkage>
                                $<$<BOOL:${SHARDSMITH_WERROR}>:-Werror>)

if(SHARDSMITH_PYTHON AND SHARDSMITH_SYSTEM_ARROW)
  message(FATAL_ERROR "The Python package carries the Arrow of pyarrow's wheel: set SHARDSMITH_PYTHON=OFF.")
endif()
include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Arrow.cmake)
include(cmake/CompileTime.cmake)

add_subdirectory(src)
add_subdirectory(cli)
include(cmake/Install.cmake)
if(SHARDSMITH_PYTHON)
  add_subdirectory(python)
endif()
if(SHARDSMITH_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
