#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/corpus/parts/remarks.h"
#include "plait/corpus/parts/tags.h"
#include "plait/corpus/reader.h"

namespace plait::corpus {

// The first rows of a file that has a token on each.
class TokenSample {
 public:
  static constexpr size_t kRows = 50'000;
  static constexpr int64_t kBytes = int64_t{4} << 20;

  explicit TokenSample(size_t width) : width_(width) {}

  // `cells` has the sample's width. `opens` is whether a blank line or the file's start is before it.
  void add(std::span<const std::string_view> cells, bool opens);

  size_t width() const { return width_; }
  size_t rows() const { return opens_.size(); }
  bool is_full() const { return rows() == kRows || std::ssize(text_) + std::ssize(ends_) > kBytes; }
  bool opens(size_t row) const { return opens_[row]; }
  std::string_view cell(size_t row, size_t column) const;

 private:
  size_t width_;
  std::string text_;
  std::vector<uint32_t> ends_;
  std::vector<bool> opens_;
};

// What the columns of such a file hold, by their places from 0.
struct TokenLayout {
  using Column = std::optional<size_t>;

  size_t words = 0;
  Column tags, intent;
  std::vector<size_t> more;
  Column row_number;
  Column sentence_id;                // a new one starts a sentence, and an empty cell goes on with it
  std::vector<size_t> document_ids;  // the same, as the ids of sentences may restart in each document
  Column constant;                   // not used, as it has one value in the sample
  std::string constant_value;
  bool numbers_restart = false;         // in each sentence
  bool ignores_blank_lines = false;     // where ids end the sentences, and blank lines are few
  bool restarts_end_sentences = false;  // where rows are numbered, and no line is blank
  bool guessed_intent = false;
  bool underscore_is_empty = false;
  TagSpelling spelling;
  Account account;
};

// `header` is empty if the file has none.
TokenLayout find_token_layout(const TokenSample& sample, std::span<const std::string> header,
                              const ReadOptions& options, const RecipeColumns::Set& recipe);

// Also from "7.0", as data frames write it.
std::optional<int64_t> row_number_of(std::string_view cell);
TagSet distinct_cells(const TokenSample& sample, size_t column);

}  // namespace plait::corpus
