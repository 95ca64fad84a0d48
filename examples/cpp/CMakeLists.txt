cmake_minimum_required(VERSION 3.25)
project(pack_and_read LANGUAGES CXX)

find_package(shardsmith 0.1 REQUIRED)
add_executable(pack_and_read pack_and_read.cc)
target_link_libraries(pack_and_read PRIVATE shardsmith::shardsmith)
