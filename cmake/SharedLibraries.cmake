# How plait's binaries are linked, and how they find the modules that they load on first use.

include(GNUInstallDirs)
set(plait_module_folder ${CMAKE_INSTALL_LIBDIR}/plait)

# Makes a target look for modules in its own folder and, once installed in `folder`, in plait_module_folder.
# The build has the same path, since CMake would pad another with empty entries, which mean the working folder.
function(plait_find_modules target folder)
  cmake_path(ABSOLUTE_PATH folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX})
  cmake_path(ABSOLUTE_PATH plait_module_folder BASE_DIRECTORY ${CMAKE_INSTALL_PREFIX} OUTPUT_VARIABLE modules)
  cmake_path(RELATIVE_PATH modules BASE_DIRECTORY ${folder})
  set_target_properties(${target} PROPERTIES INSTALL_RPATH "$ORIGIN;$ORIGIN/${modules}" BUILD_WITH_INSTALL_RPATH ON)
endfunction()

# For a library that another program loads. With a RUNPATH of its own, the loader would pass over that program's
# RPATH, as conda's Python has one, and give the whole process the system's C++ runtime, which may be too old for others.
function(plait_use_hosts_runtime target)
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
endfunction()

# Makes a shared library export only what the version script `exports` names.
function(plait_export_only target exports)
  target_link_options(${target} PRIVATE LINKER:--version-script=${exports})
  set_target_properties(${target} PROPERTIES LINK_DEPENDS ${exports})
endfunction()

# For the installed libraries. They are never unloaded, because the pool's threads would outlive their code.
function(plait_seal target exports)
  plait_export_only(${target} ${exports})
  target_link_options(${target} PRIVATE LINKER:-z,nodelete)
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
  plait_find_modules(${target} ${CMAKE_INSTALL_LIBDIR})
  plait_use_hosts_runtime(${target})
endfunction()
