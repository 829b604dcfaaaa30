#include "plait/io/matrix_market.h"

#include "support/errors.h"
#include "support/files.h"
#include "support/tensors.h"

namespace plait::testing {
namespace {

using sparse::Format;
using Field = io::MatrixMarketOptions::Field;
using Symmetry = io::MatrixMarketOptions::Symmetry;

class MatrixMarket : public ::testing::Test {
 protected:
  Tensor read(const std::string& text, DType dtype = DType::float64) const {
    return io::read_matrix_market(scratch_.write("a.mtx", "%%MatrixMarket matrix " + text), dtype).to_dense();
  }

  Scratch scratch_;
};

TEST_F(MatrixMarket, ReadsEveryKind) {
  EXPECT_TRUE(Near(read("coordinate real general\n% note\n\n2 3 3\n2 3 +1.5\n1 1 -2e0\n2\t3  1\n"),
                   {-2, 0, 0, 0, 0, 2.5}));
  EXPECT_TRUE(Near(read("Coordinate PATTERN symmetric\r\n2 2 2\r\n1 1\r\n2 1"), {1, 1, 1, 0}));
  EXPECT_TRUE(Near(read("coordinate integer skew-symmetric\n2 2 1\n2 1 7\n"), {0, -7, 7, 0}));
  EXPECT_TRUE(Near(read("array real general\n2 2\n1\n2\n3\n4\n"), {1, 3, 2, 4}));
  EXPECT_TRUE(Near(read("array integer symmetric\n2 2\n1\n2\n3\n"), {1, 2, 2, 3}));
  EXPECT_TRUE(Near(read("array real skew-symmetric\n3 3\n1\n2\n3\n"), {0, -1, -2, 1, 0, -3, 2, 3, 0}));
  EXPECT_TRUE(Near(read("coordinate unsigned-integer general\n%\n1 2 1\n1 2 4000000000\n"), {0, 4e9}));
  EXPECT_TRUE(Near(read("array unsigned-integer symmetric\n2 2\n1\n2\n3\n"), {1, 2, 2, 3}));
  EXPECT_EQ(read("coordinate real general\n0 4 0\n").shape(), Shape({0, 4}));
}

TEST_F(MatrixMarket, DamageIsNamedWithItsLine) {
  const std::string head = "coordinate real general\n";
  const std::pair<std::string, std::string> faults[] = {
      {head + "3 3 4\n1 1 1\n2 2 2\n",
       "a.mtx:4: the size line declares 4 entries, but the file ends after 2"},
      {head + "3 3 9000000000000000000\n", "ends after 0"},
      {head + "3 3 1\n1 1 1\n2 2 2\n", "a.mtx:4: the size line declares 1 entries, but there are more"},
      {head + "3 3 1\n0 1 1\n", "a.mtx:3: expected a row from 1 to 3, got '0'"},
      {head + "3 3 1\n1 4 1\n", "expected a column from 1 to 3, got '4'"},
      {head + "3 3 1\n1 1 1,5\n", "expected a number, got '1,5'"},
      {head + "3 3 1\n1 1 1e999\n", "expected a number"},
      {head + "3 3 1\n1 1\n", "got the end of the line"},
      {head + "3 3 1\n1 1 1 0\n", "expected the end of the line, got '0'"},
      {head + "3000000000 3 0\n", "a.mtx:2: expected a number of rows"},
      {head, "expected a line of sizes"},
      {"coordinate complex general\n", "a.mtx:1: expected 'real', 'integer' or 'pattern', got 'complex'"},
      {"coordinate real symmetric\n2 3 0\n", "square"},
      {"coordinate integer general\n1 1 1\n1 1 0.5\n", "expected an integer"},
      {"coordinate real skew-symmetric\n1 1 1\n1 1 2\n", "diagonal"},
      {"array real general\n100000000 100000000\n1\n", "ends after 1"},
  };
  for (const auto& fault : faults)
    EXPECT_THAT([&] { read(fault.first); }, FailsWith<FileError>(fault.second));
  EXPECT_THAT([&] { read(head + "1 1 1\n1 1 1e300\n", DType::float32); }, FailsWith<FileError>("float32"));
  EXPECT_THAT([&] { io::read_matrix_market(scratch_.write("b.mtx", "")); },
              FailsWith<FileError>("b.mtx", "empty"));
}

TEST_F(MatrixMarket, WritesWhatItIsAskedOrNothing) {
  const sparse::Matrix a = asarray<double>({0, -3, 3, 0}).compact({2, 2});
  const std::filesystem::path path = scratch_ / "a.mtx";
  io::write_matrix_market(path, scale(a, 0.1));
  EXPECT_EQ(
      read_file(path),
      "%%MatrixMarket matrix array real general\n2 2\n0\n0.30000000000000004\n-0.30000000000000004\n0\n");
  io::write_matrix_market(path, a.to(Format::csc), {Field::integer, Symmetry::skew_symmetric});
  EXPECT_EQ(read_file(path), "%%MatrixMarket matrix coordinate integer skew-symmetric\n2 2 1\n2 1 3\n");
  io::write_matrix_market(path, a.to(Format::csr), {Field::pattern, Symmetry::symmetric});
  const auto before = contents_of(scratch_.path());
  EXPECT_EQ(read_file(path), "%%MatrixMarket matrix coordinate pattern symmetric\n2 2 1\n2 1\n");

  EXPECT_THAT([&] { io::write_matrix_market(path, a, {.symmetry = Symmetry::symmetric}); },
              FailsWith("not symmetric"));
  EXPECT_THAT([&] { io::write_matrix_market(path, scale(a, 0.1), {Field::integer}); }, FailsWith("whole"));
  EXPECT_THAT([&] { io::write_matrix_market(path, a, {Field::pattern}); }, FailsWith("no pattern"));
  EXPECT_EQ(contents_of(scratch_.path()), before);
}

}  // namespace
}  // namespace plait::testing
