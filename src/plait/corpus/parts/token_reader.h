#pragma once

#include <any>
#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "plait/corpus/parts/basic_reader.h"
#include "plait/corpus/parts/token_layout.h"

namespace plait::corpus {

// Gathers the rows of a file that has a token on each into sentences. A format says how lines become rows.
class TokenReader : public BasicReader {
 protected:
  enum class Row : uint8_t { token, comment, intent, gap, end };

  explicit TokenReader(Source& source);

  // For a token it fills `cells_`, with as many as the layout has, and for a comment or an intent sets
  // `comment_`.
  virtual Row next_row() = 0;
  // What a bookmark must keep to cut the lines.
  virtual std::any syntax() const = 0;

  bool has_layout() const { return layout_ != nullptr; }
  const TokenLayout& layout() const { return *layout_; }
  void set_layout(TokenLayout layout);
  // Reads ahead, and comes back.
  TokenSample take_sample(size_t width);
  // Whether the next token would be the first of its sentence.
  bool is_between_sentences() const { return length_ == 0; }

  io::LineReader lines_;
  std::vector<std::string_view> cells_;
  std::string_view comment_;
  int64_t row_line_ = 0;

 private:
  bool read(Record& record) final;
  void mark(io::Bookmark& bookmark) const final;

  bool starts_another_sentence();
  void add_token(Record& record);
  void put(std::vector<std::string>& texts, std::string_view text);
  void trim(std::vector<std::string>& texts);
  void read_comment();
  void close_sentence(Record& record, Row ending);

  std::shared_ptr<const TokenLayout> layout_;
  io::Place place_;        // after the last sentence
  bool has_row_ = false;   // in `cells_`, which belongs to the next sentence
  bool is_first_ = false;  // sentence of the file
  size_t length_ = 0;
  int64_t first_line_ = 0;
  std::string sentence_id_, intent_, commented_intent_;
  std::vector<std::string> document_ids_;
  std::vector<std::string> spare_;  // whose memory later tokens use
};

}  // namespace plait::corpus
