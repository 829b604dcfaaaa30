# Sets re2_archive to a copy of RE2's source, which all builds of one user share. It also runs alone, with `cmake -P`.

set(re2_version 2022-06-01)  # later releases need Abseil
set(re2_sha256 f89c61410a072e5cbcf8c27e3a778da7d6fd2f2b5b1445cd4f4508bee946ab0f)

if(DEFINED ENV{PLAIT_CACHE})
  set(re2_stem $ENV{PLAIT_CACHE}/re2-${re2_version})
else()
  set(re2_stem $ENV{HOME}/.cache/plait/re2-${re2_version})
endif()

# tools/install.sh makes this one where GitHub is out of reach.
set(re2_archive ${re2_stem}-debian.tar.gz)
if(NOT EXISTS ${re2_archive})
  set(re2_archive ${re2_stem}.tar.gz)
  file(DOWNLOAD https://github.com/google/re2/archive/refs/tags/${re2_version}.tar.gz ${re2_archive}
    EXPECTED_HASH SHA256=${re2_sha256} TLS_VERIFY ON TIMEOUT 120 INACTIVITY_TIMEOUT 20)
endif()
