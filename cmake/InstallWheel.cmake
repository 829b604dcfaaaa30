# What scikit-build-core puts in the wheel, beside the Python sources.

# A process has one shared libstdc++: the first that is asked for, be it the system's or a conda environment's. With a
# private copy, plait neither makes that choice nor depends on it. Some distributions leave the static library out.
include(CheckLinkerFlag)
check_linker_flag(CXX -static-libstdc++ PLAIT_HAS_STATIC_RUNTIME)
if(PLAIT_HAS_STATIC_RUNTIME)
  foreach(target plait_python plait_command)
    target_sources(${target} PRIVATE ${PROJECT_SOURCE_DIR}/python/wheel/arc4random.cpp)
    target_link_options(${target} PRIVATE -static-libstdc++ LINKER:--gc-sections)
  endforeach()
endif()

install(TARGETS plait_python LIBRARY DESTINATION plait)
# The binary itself: a launcher would add Python's start to every call.
install(TARGETS plait_command RUNTIME DESTINATION ${SKBUILD_SCRIPTS_DIR})

# Installers put these two folders at no fixed distance, so each gets a copy.
foreach(module IN LISTS plait_modules)
  install(TARGETS ${module} LIBRARY DESTINATION plait)
  install(TARGETS ${module} LIBRARY DESTINATION ${SKBUILD_SCRIPTS_DIR})
endforeach()
