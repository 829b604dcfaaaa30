# Defines plait_dependencies, and CLI11::CLI11 and the test libraries beside it. Each is a set of headers or a
# static library, so that the command and the wheel need nothing installed.

include(FetchContent)
set(CMAKE_TLS_VERIFY ON)
if(POLICY CMP0135)
  cmake_policy(SET CMP0135 NEW)
endif()

# Sets <name>_source to the unpacked archive, and builds nothing.
function(plait_unpack name archive)
  FetchContent_Declare(${name} URL ${archive} SOURCE_SUBDIR no-project-here)
  FetchContent_MakeAvailable(${name})
  FetchContent_GetProperties(${name} SOURCE_DIR source)
  set(${name}_source ${source} PARENT_SCOPE)
endfunction()

function(plait_fetch name repository tag)
  plait_unpack(${name} https://github.com/${repository}/archive/${tag}.tar.gz)
  set(${name}_source ${${name}_source} PARENT_SCOPE)
endfunction()

# An imported target's headers count as the system's, so their warnings are not ours.
function(plait_headers target folder)
  add_library(${target} INTERFACE IMPORTED)
  target_include_directories(${target} INTERFACE ${folder})
endfunction()

# Builds `targets` of a third-party project when they are needed, with their headers as the system's.
function(plait_add_project name targets)
  set(BUILD_SHARED_LIBS OFF)
  set(CMAKE_POLICY_DEFAULT_CMP0077 NEW)
  set(CMAKE_WARN_DEPRECATED OFF)
  add_subdirectory(${${name}_source} ${FETCHCONTENT_BASE_DIR}/${name}-build EXCLUDE_FROM_ALL)
  foreach(target IN LISTS targets)
    get_target_property(folders ${target} INTERFACE_INCLUDE_DIRECTORIES)
    set_target_properties(${target} PROPERTIES INTERFACE_SYSTEM_INCLUDE_DIRECTORIES "${folders}")
  endforeach()
endfunction()

find_package(Threads REQUIRED)

# Distributions ship Highway as a shared library only.
include(${CMAKE_CURRENT_LIST_DIR}/HighwayArchive.cmake)
plait_unpack(highway ${highway_archive})
foreach(part CONTRIB EXAMPLES INSTALL TESTS)
  set(HWY_ENABLE_${part} OFF CACHE BOOL "")
endforeach()
set(HWY_FORCE_STATIC_LIBS ON CACHE BOOL "")
plait_add_project(highway hwy)
# Only the detection of the processor is linked, and the rest takes long to compile.
set_property(TARGET hwy PROPERTY SOURCES hwy/abort.cc hwy/per_target.cc hwy/targets.cc)
set_source_files_properties(${highway_source}/hwy/per_target.cc TARGET_DIRECTORY hwy
  PROPERTIES COMPILE_DEFINITIONS HWY_COMPILE_ONLY_STATIC)

# fmt's own targets link a shared library or compile it in every file; core/format.cpp compiles it once.
find_package(fmt 9 QUIET)
if(fmt_FOUND)
  get_target_property(fmt_headers fmt::fmt-header-only INTERFACE_INCLUDE_DIRECTORIES)
else()
  plait_fetch(fmt fmtlib/fmt 9.1.0)
  set(fmt_headers ${fmt_source}/include)
endif()
plait_headers(plait::fmt "${fmt_headers}")

find_package(tomlplusplus 3.3 QUIET)
if(tomlplusplus_FOUND)
  get_target_property(toml_headers tomlplusplus::tomlplusplus INTERFACE_INCLUDE_DIRECTORIES)
else()
  plait_fetch(toml marzer/tomlplusplus v3.4.0)
  set(toml_headers ${toml_source}/include)
endif()
plait_headers(plait::toml "${toml_headers}")

find_package(nlohmann_json 3.11 QUIET)
if(NOT nlohmann_json_FOUND)
  plait_fetch(json nlohmann/json v3.11.3)
  plait_headers(nlohmann_json::nlohmann_json ${json_source}/include)
endif()

find_package(CLI11 2.1 QUIET)
if(NOT CLI11_FOUND)
  plait_fetch(cli11 CLIUtils/CLI11 v2.4.2)
  plait_headers(CLI11::CLI11 ${cli11_source}/include)
endif()

# Its package accepts no major version but its own, and all of them serve.
find_package(FastFloat QUIET)
if(NOT FastFloat_FOUND)
  plait_fetch(fast_float fastfloat/fast_float v6.1.6)
  plait_headers(FastFloat::fast_float ${fast_float_source}/include)
endif()

find_path(RANDOM123_INCLUDE_DIR Random123/philox.h)
if(RANDOM123_INCLUDE_DIR)
  plait_headers(plait::random123 ${RANDOM123_INCLUDE_DIR})
else()
  plait_fetch(random123 DEShawResearch/random123 v1.14.0)
  plait_headers(plait::random123 ${random123_source}/include)
endif()

find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp)
if(PROTOZERO_INCLUDE_DIR)
  plait_headers(plait::protozero ${PROTOZERO_INCLUDE_DIR})
else()
  plait_fetch(protozero mapbox/protozero v1.7.1)
  plait_headers(plait::protozero ${protozero_source}/include)
endif()

# Beast and Asio are headers alone.
find_path(BEAST_INCLUDE_DIR boost/beast.hpp)
if(BEAST_INCLUDE_DIR)
  plait_headers(plait::beast ${BEAST_INCLUDE_DIR})
else()
  plait_unpack(boost https://archives.boost.io/release/1.83.0/source/boost_1_83_0.tar.bz2)
  plait_headers(plait::beast ${boost_source})
endif()

find_library(UTF8PROC_LIBRARY libutf8proc.a)
find_path(UTF8PROC_INCLUDE_DIR utf8proc.h)
if(UTF8PROC_LIBRARY AND UTF8PROC_INCLUDE_DIR)
  plait_headers(utf8proc ${UTF8PROC_INCLUDE_DIR})
  target_link_libraries(utf8proc INTERFACE ${UTF8PROC_LIBRARY})
else()
  plait_fetch(utf8proc JuliaStrings/utf8proc v2.9.0)
  set(UTF8PROC_INSTALL OFF)
  plait_add_project(utf8proc utf8proc)
endif()

# Builds a library from its sources. The projects of these need an older CMake, or write into their source.
function(plait_add_sources target folder)
  add_library(${target} STATIC EXCLUDE_FROM_ALL ${ARGN})
  target_include_directories(${target} SYSTEM PUBLIC ${folder})
endfunction()

find_library(YAML_LIBRARY libyaml.a)
find_path(YAML_INCLUDE_DIR yaml.h)
if(YAML_LIBRARY AND YAML_INCLUDE_DIR)
  plait_headers(plait_yaml ${YAML_INCLUDE_DIR})
  target_link_libraries(plait_yaml INTERFACE ${YAML_LIBRARY})
else()
  enable_language(C)
  plait_fetch(yaml yaml/libyaml 0.2.5)
  file(GLOB yaml_files ${yaml_source}/src/*.c)
  plait_add_sources(plait_yaml ${yaml_source}/include ${yaml_files})
  target_compile_definitions(plait_yaml PRIVATE
    YAML_VERSION_MAJOR=0 YAML_VERSION_MINOR=2 YAML_VERSION_PATCH=5 YAML_VERSION_STRING="0.2.5")
endif()

find_library(ZLIB_STATIC_LIBRARY libz.a)
find_path(ZLIB_INCLUDE_DIR zlib.h)
if(ZLIB_STATIC_LIBRARY AND ZLIB_INCLUDE_DIR)
  plait_headers(plait_zlib ${ZLIB_INCLUDE_DIR})
  target_link_libraries(plait_zlib INTERFACE ${ZLIB_STATIC_LIBRARY})
  # Debian compiles it for programs. Such code serves a shared library only while its symbols stay hidden.
  target_link_options(plait_zlib INTERFACE LINKER:--exclude-libs,libz.a)
else()
  enable_language(C)
  plait_fetch(zlib madler/zlib v1.3.1)
  file(GLOB zlib_files ${zlib_source}/*.c)
  plait_add_sources(plait_zlib ${zlib_source} ${zlib_files})
  target_compile_definitions(plait_zlib PRIVATE HAVE_UNISTD_H)
endif()

# Debian's static RE2 cannot go into a shared library, such as the Python module.
include(${CMAKE_CURRENT_LIST_DIR}/Re2Archive.cmake)
plait_unpack(re2 ${re2_archive})
file(GLOB re2_files ${re2_source}/re2/*.cc)
list(FILTER re2_files EXCLUDE REGEX "/(filtered_re2|prefilter|prefilter_tree|set)\\.cc$")
plait_add_sources(plait_re2 ${re2_source} ${re2_files} ${re2_source}/util/rune.cc ${re2_source}/util/strutil.cc)

add_library(plait_dependencies INTERFACE)
target_link_libraries(plait_dependencies INTERFACE
  Threads::Threads hwy plait::fmt plait::toml plait::random123 nlohmann_json::nlohmann_json
  FastFloat::fast_float plait::protozero plait::beast utf8proc plait_yaml plait_zlib $<LINK_ONLY:plait_re2>)

if(PLAIT_BUILD_TESTS)
  find_package(GTest 1.11 CONFIG QUIET)
  if(NOT GTest_FOUND)
    plait_fetch(googletest google/googletest v1.15.2)
    set(INSTALL_GTEST OFF)
    plait_add_project(googletest "")
  endif()

  find_package(rapidcheck QUIET)
  if(NOT rapidcheck_FOUND)
    # It has no releases.
    plait_fetch(rapidcheck emil-e/rapidcheck ff6af6fc683159deb51c543b065eba14dfcf329b)
    plait_add_project(rapidcheck rapidcheck)
    target_include_directories(rapidcheck SYSTEM INTERFACE
      $<BUILD_INTERFACE:${rapidcheck_source}/extras/gtest/include>)
  endif()
endif()
