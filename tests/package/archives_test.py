"""What the wheel and the source distribution hold."""

import json
import platform
import sys
import tarfile
import zipfile
from pathlib import Path

import pytest
from commands import ROOT, assert_self_contained, exported_by, run


def project_files(*folders):
    names = run("git", "-C", ROOT, "ls-files", "--cached", "--others", "--exclude-standard", *folders)
    return {name for name in names.splitlines() if (ROOT / name).exists()}


def test_the_wheel_is_under_ten_megabytes(wheel):
    assert wheel.stat().st_size < 10_000_000


def test_the_wheel_has_the_tag_that_its_symbols_allow(wheel):
    audit = json.loads(run(sys.executable, "-m", "auditwheel", "show", "--json", wheel))
    assert audit["overall_tag"].startswith("manylinux")
    assert audit["overall_tag"] in wheel.stem.split("-")[-1].split(".")


@pytest.mark.skipif(platform.libc_ver() != ("glibc", "2.36"), reason="this is not Debian 12's glibc")
def test_a_wheel_from_debian_12_serves_rhel_9(wheel):
    assert "manylinux_2_34" in wheel.name


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the stable ABI's wheel needs Python 3.12 to build")
def test_the_wheel_is_for_the_stable_abi(wheel):
    assert "-cp312-abi3-" in wheel.name
    with zipfile.ZipFile(wheel) as archive:
        assert "plait/_core.abi3.so" in archive.namelist()


def test_the_extension_exports_only_its_entry_point(wheel):
    with zipfile.ZipFile(wheel) as archive:
        (name,) = (name for name in archive.namelist() if name.endswith(".so"))
        assert exported_by(archive.extract(name)) == ["PyInit__core"]


def test_the_wheel_has_two_binaries_that_need_only_the_c_runtime(wheel):
    with zipfile.ZipFile(wheel) as archive:
        binaries = [name for name in archive.namelist() if archive.read(name).startswith(b"\x7fELF")]
        assert sorted(Path(name).name.split(".")[0] for name in binaries) == ["_core", "plait"]
        for name in binaries:
            assert_self_contained(archive.extract(name))
            assert "libstdc++" not in run("readelf", "--dynamic", name)


def test_the_wheel_has_the_sources_the_stubs_and_the_licences(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    package = {
        f"python/{name}" for name in names if name.startswith("plait/") and not name.endswith(("/", ".so"))
    }
    assert package == project_files("python/plait")
    licences = {Path(name).name for name in names if ".dist-info/licenses/" in name}
    assert licences >= {"LICENSE", "THIRD_PARTY_LICENSES"}


def test_the_source_distribution_is_the_whole_project_and_no_more():
    (sdist,) = (ROOT / "dist").glob("*.tar.gz")
    with tarfile.open(sdist) as archive:
        names = {name.partition("/")[2] for name in archive.getnames()}
    assert names == project_files() | {"PKG-INFO"}
