include("${PROJECT_SOURCE_DIR}/cmake/Blosc2.cmake")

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
target_include_directories(shardsmith INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_compile_features(shardsmith INTERFACE cxx_std_20)
# pyarrow's Parquet library exports a copy of OpenSSL. The system's must come before it, or it would
# be bound to parts of that copy, and crash in whatever uses it next, such as Python's hashlib.
target_link_libraries(shardsmith PRIVATE OpenSSL::Crypto shardsmith_objects
                                 PUBLIC $<BUILD_INTERFACE:shardsmith::arrow>)
target_link_options(shardsmith PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
