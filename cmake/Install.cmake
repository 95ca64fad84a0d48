# What `cmake --install` gives: the library, its headers and CMake package, and the command.

include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/shardsmith)
install(TARGETS shardsmith EXPORT shardsmith)
install(TARGETS shardsmith_command)
install(DIRECTORY include/shardsmith TYPE INCLUDE PATTERN detail EXCLUDE)
install(EXPORT shardsmith NAMESPACE shardsmith:: DESTINATION ${package_folder} FILE targets.cmake)
configure_file(cmake/shardsmith-config.cmake.in shardsmith-config.cmake @ONLY)
write_basic_package_version_file(shardsmith-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES "${PROJECT_BINARY_DIR}/shardsmith-config.cmake"
              "${PROJECT_BINARY_DIR}/shardsmith-config-version.cmake" DESTINATION ${package_folder})

set(library_path "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}" ${PYARROW_DIR})
set_target_properties(shardsmith shardsmith_command PROPERTIES INSTALL_RPATH "${library_path}")
