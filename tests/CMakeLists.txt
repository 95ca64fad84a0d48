find_package(GTest CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS cpp/*.cc)
add_executable(shardsmith_tests ${sources})
target_link_libraries(shardsmith_tests PRIVATE shardsmith_objects shardsmith_warnings GTest::gtest_main)
compile_by_folder(shardsmith_tests)

include(GoogleTest)
gtest_discover_tests(shardsmith_tests DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
