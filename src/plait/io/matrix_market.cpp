#include "plait/io/matrix_market.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <string>
#include <vector>

#include "plait/core/format.h"
#include "plait/io/limits.h"
#include "plait/io/line_reader.h"
#include "plait/io/number.h"
#include "plait/io/partial_file.h"
#include "plait/io/text.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reductions.h"

namespace plait::io {
namespace {

using sparse::Format;
using Field = MatrixMarketOptions::Field;
using Symmetry = MatrixMarketOptions::Symmetry;

constexpr std::array<std::string_view, 2> kLayouts{"array", "coordinate"};
constexpr std::array<std::string_view, 3> kFields{"real", "integer", "pattern"};
constexpr std::array<std::string_view, 3> kSymmetries{"general", "symmetric", "skew-symmetric"};

// The first row of a column that a file holds.
int64_t first_row(Symmetry symmetry, int64_t column) {
  return symmetry == Symmetry::general ? 0 : column + (symmetry == Symmetry::skew_symmetric ? 1 : 0);
}

class Reader {
 public:
  explicit Reader(const std::filesystem::path& path) : lines_(path) {
    read_banner();
    read_sizes();
  }

  sparse::Matrix read(DType dtype) {
    int64_t column = 0;
    int64_t row = first_row(symmetry_, 0);
    for (int64_t found = 0; found < entries_; ++found) {
      if (!next_line())
        lines_.reject(
            formatted("the size line declares {} entries, but the file ends after {}", entries_, found));
      if (coordinates_) {
        row = take_integer("a row", 1, shape_[0]) - 1;
        column = take_integer("a column", 1, shape_[1]) - 1;
      }
      add(row, column, field_ == Field::pattern ? 1 : take_value());
      require_end();
      if (++row == shape_[0]) row = first_row(symmetry_, ++column);
    }
    if (next_line())
      lines_.reject(formatted("the size line declares {} entries, but there are more", entries_));
    const Tensor values = astype(asarray(values_), dtype);
    if (dtype == DType::float32 && any(isinf(values) & isfinite(asarray(values_))).item<bool>())
      fail<FileError>("{}: a value is too large for float32", lines_.name());
    return sparse::from_coordinates(asarray(rows_), asarray(columns_), values, shape_,
                                    coordinates_ ? Format::csr : Format::dense);
  }

 private:
  // Skips comments and blank lines.
  bool next_line() {
    while (lines_.next(rest_)) {
      rest_ = trimmed(rest_);
      if (!rest_.empty() && rest_.front() != '%') return true;
    }
    return false;
  }

  [[noreturn]] void reject(std::string_view expected, std::string_view word) const {
    lines_.reject(
        formatted("expected {}, got {}", expected, word.empty() ? "the end of the line" : in_quotes(word)));
  }

  void require_end() {
    if (const std::string_view word = take_word(rest_); !word.empty()) reject("the end of the line", word);
  }

  // In any case.
  size_t take_choice(std::span<const std::string_view> choices, std::string_view expected) {
    const std::string_view word = take_word(rest_);
    const auto lower = [](char c) { return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c; };
    const auto found = std::ranges::find_if(
        choices, [&](std::string_view choice) { return std::ranges::equal(word, choice, {}, lower, lower); });
    if (found == choices.end()) reject(expected, word);
    return found - choices.begin();
  }

  int64_t take_integer(std::string_view what, int64_t lowest, int64_t highest) {
    const std::string_view word = take_word(rest_);
    int64_t number = 0;
    const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
    if (error != std::errc() || end != word.data() + word.size() || number < lowest || number > highest)
      reject(formatted("{} from {} to {}", what, lowest, highest), word);
    return number;
  }

  double take_value() {
    const std::string_view word = take_word(rest_);
    const std::optional<double> value = parse_double(word);
    if (!value) reject("a number", word);
    if (field_ == Field::integer && !(std::abs(*value) < 0x1p53 && *value == std::floor(*value)))
      reject("an integer below 2^53", word);
    return *value;
  }

  // SciPy writes 'unsigned-integer', which the standard lacks.
  void read_field() {
    constexpr std::array<std::string_view, 4> kNames{"real", "integer", "unsigned-integer", "pattern"};
    constexpr std::array kMeanings{Field::real, Field::integer, Field::integer, Field::pattern};
    const size_t choice = coordinates_ ? take_choice(kNames, "'real', 'integer' or 'pattern'")
                                       : take_choice(std::span(kNames).first(3), "'real' or 'integer'");
    field_ = kMeanings[choice];
  }

  void read_banner() {
    do {
      if (!lines_.next(rest_))
        fail<FileError>("{}: expected a Matrix Market file, but it is empty", lines_.name());
    } while (trimmed(rest_).empty());
    take_choice(std::array<std::string_view, 1>{"%%MatrixMarket"}, "'%%MatrixMarket'");
    take_choice(std::array<std::string_view, 1>{"matrix"}, "'matrix'");
    coordinates_ = take_choice(kLayouts, "'coordinate' or 'array'") == 1;
    read_field();
    symmetry_ = static_cast<Symmetry>(take_choice(kSymmetries, "'general', 'symmetric' or 'skew-symmetric'"));
    require_end();
  }

  void read_sizes() {
    if (!next_line()) lines_.reject("expected a line of sizes, got the end of the file");
    const int64_t rows = take_integer("a number of rows", 0, kMaxMatrixExtent);
    const int64_t columns = take_integer("a number of columns", 0, kMaxMatrixExtent);
    shape_ = {rows, columns};
    if (symmetry_ != Symmetry::general && rows != columns)
      lines_.reject(formatted("expected a square matrix for this symmetry, got {}", to_string(shape_)));
    if (coordinates_) {
      entries_ = take_integer("a number of entries", 0, INT64_MAX);
    } else {
      entries_ = symmetry_ == Symmetry::general ? rows * columns
                                                : rows * (rows + 1) / 2 - rows * first_row(symmetry_, 0);
    }
    require_end();
  }

  void add(int64_t row, int64_t column, double value) {
    const bool skew = symmetry_ == Symmetry::skew_symmetric;
    if (skew && row == column && value != 0)
      lines_.reject("a skew-symmetric matrix has only zeros on its diagonal");
    rows_.push_back(row);
    columns_.push_back(column);
    values_.push_back(value);
    if (symmetry_ == Symmetry::general || row == column) return;
    rows_.push_back(column);
    columns_.push_back(row);
    values_.push_back(skew ? -value : value);
  }

  LineReader lines_;
  std::string_view rest_;
  bool coordinates_ = true;
  Field field_ = Field::real;
  Symmetry symmetry_ = Symmetry::general;
  Shape shape_;
  int64_t entries_ = 0;
  // They grow with what the file holds, whatever it declares.
  std::vector<int64_t> rows_, columns_;
  std::vector<double> values_;
};

void require_fit(const sparse::Matrix& matrix, const MatrixMarketOptions& options) {
  const Tensor& values = matrix.values();
  if (options.field == Field::pattern && matrix.format() == Format::dense)
    fail("write_matrix_market: a dense matrix has no pattern; convert it to csr first");
  if (options.field == Field::integer &&
      !all(equal(values, floor(values)) & less(abs(values), 0x1p53)).item<bool>())
    fail("write_matrix_market: expected whole numbers below 2^53 for the field 'integer'");
  if (options.symmetry == Symmetry::general) return;
  const sparse::Matrix written =
      options.field == Field::pattern ? matrix.with_values(ones_like(values)) : matrix;
  if (!allclose(written, scale(written.transposed(), options.symmetry == Symmetry::symmetric ? 1 : -1), 0, 0))
    fail("write_matrix_market: the matrix is not {}", kSymmetries[static_cast<size_t>(options.symmetry)]);
}

// Calls `body(row, column, value)` for each entry that the file holds, column by column in an array.
template <class Body>
void for_each_entry(const sparse::Matrix& matrix, Symmetry symmetry, const Body& body) {
  const std::vector<double> values = matrix.values().to_vector<double>();
  const Shape shape = matrix.shape();
  if (matrix.format() == Format::dense) {
    for (int64_t column = 0; column < shape[1]; ++column) {
      for (int64_t row = first_row(symmetry, column); row < shape[0]; ++row)
        body(row, column, values[row * shape[1] + column]);
    }
    return;
  }
  for (int64_t row = 0, entry = 0; row < shape[0]; ++row) {
    for (const int64_t column : matrix.pattern()->line(row)) {
      if (row >= first_row(symmetry, column)) body(row, column, values[entry]);
      ++entry;
    }
  }
}

void write_to(File& file, const sparse::Matrix& matrix, const MatrixMarketOptions& options) {
  const bool coordinates = matrix.format() != Format::dense;
  std::string text =
      formatted("%%MatrixMarket matrix {} {} {}\n{} {}", kLayouts[coordinates ? 1 : 0],
                kFields[static_cast<size_t>(options.field)],
                kSymmetries[static_cast<size_t>(options.symmetry)], matrix.shape(0), matrix.shape(1));
  int64_t entries = 0;
  for_each_entry(matrix, options.symmetry, [&](int64_t, int64_t, double) { ++entries; });
  text += coordinates ? formatted(" {}\n", entries) : "\n";
  for_each_entry(matrix, options.symmetry, [&](int64_t row, int64_t column, double value) {
    if (coordinates) text += formatted("{} {} ", row + 1, column + 1);
    if (options.field == Field::real) text += formatted("{} ", value);
    if (options.field == Field::integer) text += formatted("{} ", static_cast<int64_t>(value));
    text.back() = '\n';
    if (text.size() < size_t{1} << 20) return;
    file.write(text);
    text.clear();
  });
  file.write(text);
  file.sync();
}

}  // namespace

sparse::Matrix read_matrix_market(const std::filesystem::path& path, DType dtype) {
  if (!is_floating(dtype))
    fail<TypeError>("read_matrix_market: expected float32 or float64, got {}", to_string(dtype));
  return Reader(path).read(dtype);
}

void write_matrix_market(const std::filesystem::path& path, const sparse::Matrix& matrix,
                         const MatrixMarketOptions& options) {
  const sparse::Matrix plain = matrix.format() == Format::dense ? matrix : matrix.to(Format::csr);
  require_fit(plain, options);
  replace_file(path, [&](File& file) { write_to(file, plain, options); });
}

}  // namespace plait::io
