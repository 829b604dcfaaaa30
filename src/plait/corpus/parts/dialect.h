#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/corpus/parts/head.h"
#include "plait/corpus/reader.h"
#include "plait/io/csv.h"

namespace plait::corpus {

// How a table is written, as its first rows show.
struct Dialect {
  io::CsvSyntax syntax;
  size_t width = 0;
  std::vector<std::string> header;  // empty if it has none
  int64_t lines_before_rows = 0;    // those of `sep=`, of titles and of the header
  int64_t title_lines = 0;
  bool is_regular = false;  // nearly all rows have its width, which is more than 1
  bool is_all_quoted = false;
  bool holds_sentences = false;  // one on each row, and not a token
};

// A table to predict on has no labels, so the name of its text is enough to show a header.
enum class Labels : uint8_t { expected, optional };

// `usual` is the separator that the file's name or --format suggests, or 0.
Dialect find_dialect(const Head& head, char usual, const ReadOptions& options,
                     Labels labels = Labels::expected);

// Whether nearly all lines have the same number of cells between blanks, and more than one.
bool has_even_columns(const Head& head);

// Whether a first row names the columns of the `rows` of tokens below it.
bool names_token_columns(std::span<const std::string> first, std::span<const std::vector<std::string>> rows,
                         const ReadOptions& options);

// Whether the row repeats the header, as where files were joined.
bool repeats_header(std::span<const std::string_view> cells, std::span<const std::string> header);

}  // namespace plait::corpus
