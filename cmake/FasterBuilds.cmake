# Uses ccache and mold where they are installed, and compiles small files together.

find_program(CCACHE_PROGRAM ccache)
if(CCACHE_PROGRAM AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  set(CMAKE_CXX_COMPILER_LAUNCHER ${CCACHE_PROGRAM})
endif()

include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=mold PLAIT_HAS_MOLD)
if(PLAIT_HAS_MOLD)
  add_link_options(-fuse-ld=mold)
endif()

# With PLAIT_UNITY_BUILD, compiles each folder of a target as one file. Most of a small file's time goes into
# templates that its neighbours instantiate too. tools/check_layers.py keeps their private names apart.
function(plait_unite_folders target)
  foreach(source IN LISTS ARGN)
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(RELATIVE_PATH folder)
    string(MAKE_C_IDENTIFIER ${folder} group)
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${group})
  endforeach()
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${PLAIT_UNITY_BUILD} UNITY_BUILD_MODE GROUP
    # GCC takes an included source file for a header.
    UNITY_BUILD_CODE_BEFORE_INCLUDE "#ifndef __clang__\n#pragma GCC diagnostic ignored \"-Wsubobject-linkage\"\n#endif")
endfunction()
