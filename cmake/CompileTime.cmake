# Compiles each top folder of a target as one unit, with its subfolders but for those that are named.
# Most of the time of a file on its own goes to the standard library's and Arrow's headers. Private
# names must therefore differ within a unit.
function(compile_by_folder target)
  if(NOT SHARDSMITH_UNITY)
    return()
  endif()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ON UNITY_BUILD_MODE GROUP)
  get_target_property(sources ${target} SOURCES)
  set(folders ${ARGN} "[^/]+")
  list(JOIN folders "|" folders)
  foreach(source IN LISTS sources)
    file(RELATIVE_PATH path "${CMAKE_CURRENT_SOURCE_DIR}" "${source}")
    string(REGEX MATCH "^(${folders})/" folder "${path}")
    string(MAKE_C_IDENTIFIER "${folder}files" group)
    set_source_files_properties("${source}" PROPERTIES UNITY_GROUP ${group})
  endforeach()
endfunction()

# For code that is not in any inner loop. It compiles in two thirds of the time.
function(optimize_less target)
  target_compile_options(${target} PRIVATE $<$<CONFIG:Release>:-O1>)
endfunction()

# GCC otherwise spends a fifteenth of its time collecting garbage.
add_compile_options($<$<COMPILE_LANG_AND_ID:CXX,GNU>:--param=ggc-min-heapsize=786432>)
