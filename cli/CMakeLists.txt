file(GLOB sources CONFIGURE_DEPENDS *.cc)
add_executable(shardsmith_command ${sources})
set_target_properties(shardsmith_command PROPERTIES OUTPUT_NAME shardsmith)
target_link_libraries(shardsmith_command PRIVATE shardsmith::shardsmith CLI11::CLI11
                                                 shardsmith_warnings)
compile_by_folder(shardsmith_command)
optimize_less(shardsmith_command)
