file(GLOB sources CONFIGURE_DEPENDS cpp/*.cc)
add_executable(shardsmith_tests ${sources} "${CMAKE_CURRENT_SOURCE_DIR}/fuzz/targets.cc")
target_link_libraries(shardsmith_tests PRIVATE shardsmith_objects shardsmith_warnings GTest::gtest_main
                                              PkgConfig::httplib)
target_compile_definitions(shardsmith_tests PRIVATE FUZZ_FINDINGS="${CMAKE_CURRENT_SOURCE_DIR}/fuzz/findings")
compile_by_folder(shardsmith_tests)

include(GoogleTest)
gtest_discover_tests(shardsmith_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)

if(SHARDSMITH_SANITIZE MATCHES fuzzer)
  add_executable(shardsmith_fuzzer fuzz/fuzzer.cc fuzz/targets.cc)
  target_link_libraries(shardsmith_fuzzer PRIVATE shardsmith_objects)
  target_link_options(shardsmith_fuzzer PRIVATE -fsanitize=fuzzer)
else()
  # Only so that it is compiled and linted.
  add_library(shardsmith_fuzzer OBJECT fuzz/fuzzer.cc)
  target_link_libraries(shardsmith_fuzzer PRIVATE shardsmith::shardsmith shardsmith_warnings)
endif()

add_library(watched_disk MODULE faults/watched_disk.cc)
target_link_libraries(watched_disk PRIVATE shardsmith_warnings ${CMAKE_DL_LIBS})

# tests/python builds this against an installed shardsmith. Here it is compiled for the linters.
add_library(cpp_example OBJECT ../examples/cpp/pack_and_read.cc)
target_link_libraries(cpp_example PRIVATE shardsmith::shardsmith shardsmith_warnings)
