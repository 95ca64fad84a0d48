include("${PROJECT_SOURCE_DIR}/cmake/Blosc2.cmake")
find_package(fmt 9 CONFIG REQUIRED)
find_package(hwy 1.0 CONFIG REQUIRED)
find_package(nlohmann_json 3.11 CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED COMPONENTS Crypto)
find_package(Threads REQUIRED)
find_package(yaml-cpp CONFIG REQUIRED)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(hdf5 REQUIRED IMPORTED_TARGET hdf5>=1.10.7)
pkg_check_modules(lz4 REQUIRED IMPORTED_TARGET liblz4)
pkg_check_modules(zstd REQUIRED IMPORTED_TARGET libzstd)
find_library(DEFLATE_LIBRARY deflate REQUIRED)
find_path(XXHASH_INCLUDE_DIR xxhash.h REQUIRED)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)

# The tests link these objects, so that they can reach what the library hides.
add_library(shardsmith_objects OBJECT ${sources})
target_include_directories(shardsmith_objects PUBLIC . "${PROJECT_SOURCE_DIR}/include")
target_include_directories(shardsmith_objects SYSTEM PRIVATE "${XXHASH_INCLUDE_DIR}")
target_compile_definitions(shardsmith_objects PRIVATE SHARDSMITH_VERSION="${PROJECT_VERSION}")
target_link_libraries(
  shardsmith_objects
  PUBLIC OpenSSL::Crypto shardsmith::arrow fmt::fmt hwy::hwy Threads::Threads
  PRIVATE Blosc2::blosc2_static nlohmann_json::nlohmann_json PkgConfig::hdf5 PkgConfig::lz4
          PkgConfig::zstd yaml-cpp ZLIB::ZLIB "${DEFLATE_LIBRARY}" shardsmith_warnings)
compile_by_folder(shardsmith_objects)
# Highway includes each of these again for every instruction set.
set_source_files_properties(base/md5_lanes.cc formats/image/jpeg_marker.cc
                            tokenizer/words/cuts_vector.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(base/hash_avx2.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(base/hash_avx2.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-O3")
endif()

add_library(shardsmith SHARED)
add_library(shardsmith::shardsmith ALIAS shardsmith)
target_include_directories(shardsmith INTERFACE "${PROJECT_SOURCE_DIR}/include")
target_compile_features(shardsmith INTERFACE cxx_std_20)
# pyarrow's Parquet library exports a copy of OpenSSL. The system's must come before it, or it would
# be bound to parts of that copy, and crash in whatever uses it next, such as Python's hashlib.
target_link_libraries(shardsmith PRIVATE OpenSSL::Crypto shardsmith_objects PUBLIC shardsmith::arrow)
target_link_options(shardsmith PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
