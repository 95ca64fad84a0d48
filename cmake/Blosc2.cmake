# Defines Blosc2::blosc2_static: from the blosc2 wheel that Python_EXECUTABLE has, or else from the
# system. The wheel's library also holds LZ4, zstd and zlib-ng, which then serve all of our code.

if(Python_EXECUTABLE)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('blosc2').submodule_search_locations[0], end='')"
    OUTPUT_VARIABLE blosc2_package
    ERROR_QUIET)
endif()
find_package(Blosc2 3.3 CONFIG REQUIRED HINTS "${blosc2_package}/lib/cmake/blosc2"
             "${blosc2_package}/lib64/cmake/blosc2")
