include("${PROJECT_SOURCE_DIR}/cmake/Blosc2.cmake")

# These folders arrange work that the others do, so they are optimized less, and compile sooner.
set(arranging dataset/discovery edit export io/hub pack/kinds report simulation/plaid)
file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cc)
list(TRANSFORM arranging APPEND "/*.cc")
file(GLOB_RECURSE arranging_sources CONFIGURE_DEPENDS ${arranging})
list(REMOVE_ITEM sources ${arranging_sources})
add_library(shardsmith_working OBJECT ${sources})
add_library(shardsmith_arranging OBJECT ${arranging_sources})
optimize_less(shardsmith_arranging)

# The tests link these objects, so that they can reach what the library hides. The linker keeps the
# first copy of each template, so the faster come first.
add_library(shardsmith_objects INTERFACE)
foreach(part shardsmith_working shardsmith_arranging)
  target_include_directories(${part} PUBLIC . "${PROJECT_SOURCE_DIR}/include")
  target_include_directories(${part} SYSTEM PRIVATE "${XXHASH_INCLUDE_DIR}")
  target_compile_definitions(${part} PRIVATE SHARDSMITH_VERSION="${PROJECT_VERSION}")
  target_link_libraries(
    ${part}
    PUBLIC CURL::libcurl OpenSSL::Crypto shardsmith::arrow shardsmith_arrow_modules fmt::fmt hwy::hwy
           Threads::Threads
    PRIVATE Blosc2::blosc2_static nlohmann_json::nlohmann_json PkgConfig::hdf5 PkgConfig::lz4
            PkgConfig::jpeg PkgConfig::pcre2 PkgConfig::spng PkgConfig::webp PkgConfig::zstd
            pugixml::pugixml yaml-cpp ZLIB::ZLIB "${DEFLATE_LIBRARY}" shardsmith_warnings)
  # In a larger unit, GCC stops inlining in these folders' loops.
  compile_by_folder(
    ${part} array/zarr dataset/arrays formats/csv formats/image formats/json formats/parquet
    formats/vtk formats/zarr load/stages pack/sources simulation/mesh tokenizer/huggingface)
  target_link_libraries(shardsmith_objects INTERFACE ${part})
  target_sources(shardsmith_objects INTERFACE $<TARGET_OBJECTS:${part}>)
endforeach()
# Highway includes each of these again for every instruction set.
set_source_files_properties(
  base/md5_lanes.cc base/utf8_vector.cc formats/image/jpeg_marker.cc formats/image/pixels/planes.cc
  formats/image/pixels/resample_vector.cc tokenizer/words/cuts_vector.cc
  PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
set_source_files_properties(base/hash_avx2.cc PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set_source_files_properties(base/hash_avx2.cc PROPERTIES COMPILE_OPTIONS "-mavx2;-O3")
endif()

add_library(shardsmith SHARED)
add_library(shardsmith::shardsmith ALIAS shardsmith)
target_include_directories(shardsmith INTERFACE "$<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>"
                                                "$<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>")
target_compile_features(shardsmith INTERFACE cxx_std_20)
target_link_libraries(shardsmith PRIVATE shardsmith_objects PUBLIC $<BUILD_INTERFACE:shardsmith::arrow>)
target_link_options(shardsmith PRIVATE "LINKER:--version-script=${PROJECT_SOURCE_DIR}/cmake/exports.map")
