find_package(CLI11 2.1 CONFIG REQUIRED)

add_executable(shardsmith_command main.cc export_commands.cc output.cc pack_commands.cc read_commands.cc)
set_target_properties(shardsmith_command PROPERTIES OUTPUT_NAME shardsmith)
target_link_libraries(shardsmith_command PRIVATE shardsmith::shardsmith CLI11::CLI11
                                                 shardsmith_warnings)
