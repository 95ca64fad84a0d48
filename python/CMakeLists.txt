execute_process(COMMAND "${Python_EXECUTABLE}" -m nanobind --cmake_dir OUTPUT_VARIABLE nanobind_ROOT
                OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB bindings CONFIGURE_DEPENDS bindings/*.cc)
nanobind_add_module(_core NOMINSIZE NB_SUPPRESS_WARNINGS ${bindings})
target_link_libraries(_core PRIVATE shardsmith::shardsmith shardsmith_warnings
                                    "${PYARROW_DIR}/libarrow_python.so.${PYARROW_SO_VERSION}")
execute_process(COMMAND "${Python_EXECUTABLE}" -c "import numpy; print(numpy.get_include())"
                OUTPUT_VARIABLE numpy_include OUTPUT_STRIP_TRAILING_WHITESPACE)
target_include_directories(_core SYSTEM PRIVATE "${numpy_include}")
compile_by_folder(_core)
# GCC 12 gives false warnings for std::optional inside nanobind.
target_compile_options(_core PRIVATE $<$<CXX_COMPILER_ID:GNU>:-Wno-maybe-uninitialized>)

# The component `python` is the whole package, laid out as in site-packages, next to pyarrow.
set_target_properties(_core PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/../pyarrow")
set(only_there COMPONENT python EXCLUDE_FROM_ALL)
install(TARGETS shardsmith shardsmith_command _core
        LIBRARY DESTINATION shardsmith ${only_there}
        RUNTIME DESTINATION shardsmith ${only_there})
install(DIRECTORY shardsmith DESTINATION . ${only_there} PATTERN __pycache__ EXCLUDE)
install(FILES _shardsmith_command.py DESTINATION . ${only_there})
