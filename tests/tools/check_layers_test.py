import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECK = Path(__file__).resolve().parents[2] / "tools" / "check_layers.py"


def check(file, included):
    """Run the check on a project of one file with one include."""
    with tempfile.TemporaryDirectory() as root:
        Path(root, file).parent.mkdir(parents=True, exist_ok=True)
        Path(root, file).write_text(f"#pragma once\n#include {included}\n")
        return subprocess.run([sys.executable, CHECK, root], capture_output=True, text=True, check=False)


class CheckLayersTest(unittest.TestCase):
    def test_accepts(self):
        for file, included in [
            ("src/plait/ops/a.h", '"plait/core/tensor.h"'),
            ("src/plait/ops/a.h", '"plait/ops/b.h"'),
            ("src/plait/ops/a.h", "<vector>"),
            ("src/plait/ops/a.h", '"plait/kernels/activation.h"'),
            ("src/plait/ops/a.cpp", '"plait/core/format.h"'),
            ("src/plait/io/a.cpp", '"plait/data/corpus.h"'),
            ("src/plait/core/format.h", "<fmt/core.h>"),
            ("src/plait/kernels/cpu/a.h", '"hwy/highway.h"'),
            ("apps/cli/a.h", "<CLI/CLI.hpp>"),
            ("apps/cli/a.cpp", '"plait/tasks/tagger.h"'),
        ]:
            with self.subTest(file=file, included=included):
                result = check(file, included)
                self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_rejects(self):
        for file, included, message in [
            ("src/plait/core/a.cpp", '"plait/ops/b.h"', "a.cpp:2: may not include plait/ops/b.h"),
            ("src/plait/kernels/cpu/a.cpp", "<plait/nn/b.h>", "nn is not below kernels"),
            ("src/plait/nn/a.h", '"plait/optim/b.h"', "optim is not below nn"),
            ("python/a.cpp", '"apps/cli/b.h"', "apps is not below python"),
            ("src/plait/core/a.cpp", '"../ops/b.h"', "relative path"),
            ("src/plait/io/a.h", "<nlohmann/json.hpp>", "this header is public"),
            ("src/plait/ops/a.h", '"plait/core/format.h"', "this header is public"),
            ("src/plait/ops/a.h", '"plait/kernels/b.h"', "this header is public"),
            ("src/plait/kernels/update.h", '"plait/kernels/cpu/b.h"', "this header is public"),
            ("src/plait/misc/a.h", "<vector>", "misc belongs to no layer"),
            ("elsewhere/a.h", "<vector>", "no source files"),
        ]:
            with self.subTest(file=file, included=included):
                result = check(file, included)
                self.assertEqual(result.returncode, 1)
                self.assertIn(message, result.stderr)

    def test_the_files_of_a_folder_share_no_private_name(self):
        def local(line):
            return f"namespace {{\n{line}\n}}  // namespace\n"

        function = local("bool is_empty(std::string_view cell) {")
        for other_file, other, is_fault in [
            ("io/b.cpp", local("[[nodiscard]] static std::vector<int> is_empty(const Row& row) {"), True),
            ("io/b.cpp", local("constexpr size_t is_empty = 0;"), True),
            ("io/b.cpp", local("class is_empty final : public Test {"), True),
            ("io/b.cpp", "bool is_empty(int count) {", True),
            ("io/b.cpp", "bool Row::is_empty() const {", False),
            ("io/b.cpp", local("bool is_full(Row row) { return !is_empty(row); }"), False),
            ("ops/b.cpp", function, False),
        ]:
            with self.subTest(other=other), tempfile.TemporaryDirectory() as root:
                for file, text in [("io/a.cpp", function), (other_file, other)]:
                    path = Path(root, "src/plait", file)
                    path.parent.mkdir(parents=True, exist_ok=True)
                    path.write_text(text)
                result = subprocess.run([sys.executable, CHECK, root], capture_output=True, text=True)
                self.assertEqual("a.cpp and b.cpp each define is_empty" in result.stderr, is_fault)
                self.assertEqual(result.returncode, is_fault)
