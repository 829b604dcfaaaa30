#include "plait/corpus/parts/token_reader.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/corpus/parts/names.h"
#include "plait/io/limits.h"
#include "plait/io/text.h"

namespace plait::corpus {
namespace {

using io::in_quotes;
using LayoutPointer = std::shared_ptr<const TokenLayout>;

// A sentence this long suggests that blank lines were lost. Sooner if it is the whole file, and sooner still
// if its tags could be the intents of one-word sentences.
constexpr size_t kLongSentence = 5000;
constexpr size_t kLongOnlySentence = 100;
constexpr size_t kLongOnlySentenceWithoutSpans = 20;

}  // namespace

TokenReader::TokenReader(Source& source)
    : BasicReader(source),
      lines_(source.take_lines()),
      place_(source.start.place),
      is_first_(place_.bytes == 0) {
  if (const auto* known = std::any_cast<LayoutPointer>(&source.start.layout)) {
    layout_ = *known;
    remarks_.add(file(), layout_->account);
  }
}

void TokenReader::set_layout(TokenLayout layout) {
  layout_ = std::make_shared<TokenLayout>(std::move(layout));
  remarks_.add(file(), layout_->account);
  place_ = lines_.place();
}

TokenSample TokenReader::take_sample(size_t width) {
  TokenSample sample(width);
  lines_.hold();
  const int64_t start = lines_.place().bytes;
  while (!sample.is_full() && (lines_.place().bytes - start < TokenSample::kBytes || sample.rows() == 0)) {
    const Row row = next_row();
    if (row == Row::end) break;
    if (row == Row::gap) length_ = 0;
    // A row of one filled cell is a title, or has lost its token.
    if (row == Row::token && (width <= 2 || std::ranges::count(cells_, "") + 1 < std::ssize(cells_))) {
      if (sample.rows() == 0) move_to(row_line_);
      sample.add(cells_, length_++ == 0);
    }
    if (lines_.place().bytes - start > 2 * io::kMaxLineBytes)
      fail("expected a token within the first {} MiB", 2 * io::kMaxLineBytes >> 20);
  }
  length_ = 0;
  lines_.rewind();
  return sample;
}

bool TokenReader::read(Record& record) {
  data::LabelledSentence& sentence = record.sentence;
  sentence.text.clear();
  sentence.entities.reset();
  if (!sentence.tags) sentence.tags.emplace();
  record.more.resize(layout_->more.size());
  int64_t intent_line = 0;
  while (true) {
    const io::Place before = lines_.place();
    const Row row = std::exchange(has_row_, false) ? Row::token : next_row();
    if (row == Row::comment) {
      read_comment();
      continue;
    }
    if (row == Row::intent) {
      commented_intent_ = comment_;
      intent_line = row_line_;
      continue;
    }
    if (row == Row::token && intent_line > 0)
      io::reject_line(file(), intent_line,
                      "expected a token and its tag, as only a sentence's last line holds its intent");
    if (row == Row::gap && layout_->ignores_blank_lines) continue;
    if (row == Row::token && !starts_another_sentence()) {
      add_token(record);
      continue;
    }
    has_row_ = row == Row::token;
    place_ = has_row_ ? before : lines_.place();
    if (length_ > 0) {
      close_sentence(record, row);
      return true;
    }
    if (row == Row::end) return false;
  }
}

void TokenReader::mark(io::Bookmark& bookmark) const {
  bookmark.format = format_;
  bookmark.place = place_;
  bookmark.syntax = syntax();
  bookmark.layout = layout_;
}

bool TokenReader::starts_another_sentence() {
  if (!layout_->sentence_id && !layout_->restarts_end_sentences) return false;
  const std::string_view id = cells_[layout_->sentence_id ? *layout_->sentence_id : *layout_->row_number];
  const bool is_new = layout_->sentence_id
                          ? !id.empty() && id != sentence_id_
                          : row_number_of(id) && row_number_of(id) <= row_number_of(sentence_id_);
  if (is_new && length_ > 0) return true;
  document_ids_.resize(layout_->document_ids.size());
  for (size_t i = 0; i < document_ids_.size(); ++i) {
    const std::string_view document = cells_[layout_->document_ids[i]];
    if (document.empty() || document == document_ids_[i]) continue;
    if (length_ > 0) return true;
    document_ids_[i] = document;
  }
  if (!id.empty() || length_ == 0) sentence_id_ = id;
  return false;
}

void TokenReader::add_token(Record& record) {
  const TokenLayout& layout = *layout_;
  move_to(row_line_);
  if (cells_[layout.words].empty()) return warn("a row without a token is skipped");
  if (length_ == 0) first_line_ = row_line_;
  if (length_ == 0 && layout.numbers_restart && row_number_of(cells_[*layout.row_number]) > 1)
    warn("a sentence starts here, but its row numbers do not; a blank line ends a sentence");
  if (length_ == io::kMaxSequenceLength) {
    fail("the sentence is longer than the limit of {}; a blank line ends a sentence",
         io::counted(io::kMaxSequenceLength, "token"));
  }
  const auto label_in = [&](size_t column) {
    if (cells_[column].empty())
      fail("the token {} has no label in column {}", in_quotes(cells_[layout.words]), column + 1);
    return layout.underscore_is_empty && cells_[column] == "_" ? std::string_view() : cells_[column];
  };
  put(record.sentence.tokens, cells_[layout.words]);
  if (layout.tags) {
    put(*record.sentence.tags, label_in(*layout.tags));
    layout.spelling.respell((*record.sentence.tags)[length_]);
  }
  for (size_t i = 0; i < layout.more.size(); ++i) put(record.more[i], label_in(layout.more[i]));
  if (layout.intent && length_ == 0) {
    intent_ = cells_[*layout.intent];
  } else if (layout.intent && cells_[*layout.intent] != intent_ && !cells_[*layout.intent].empty()) {
    fail("expected the sentence's label {} on each of its lines, got {}{}", in_quotes(intent_),
         in_quotes(cells_[*layout.intent]),
         layout.guessed_intent ? "; if that column holds no intents, pass --fields intent=none" : "");
  }
  if (layout.constant && length_ == 0 && cells_[*layout.constant] != layout.constant_value &&
      commented_intent_.empty()) {
    warn(formatted("column {0} looks like labels, and is not used; --fields intent={0} would take it",
                   *layout.constant + 1));
  }
  ++length_;
}

void TokenReader::put(std::vector<std::string>& texts, std::string_view text) {
  if (length_ == texts.size()) {
    texts.push_back(spare_.empty() ? std::string() : std::move(spare_.back()));
    if (!spare_.empty()) spare_.pop_back();
  }
  // Assigning would first check for overlap, which costs more than a short copy.
  texts[length_].clear();
  texts[length_].append(text);
}

void TokenReader::trim(std::vector<std::string>& texts) {
  for (; texts.size() > length_; texts.pop_back()) {
    if (texts.back().capacity() > std::string().capacity()) spare_.push_back(std::move(texts.back()));
  }
}

// As in "# intent = book" and "# intent: book".
void TokenReader::read_comment() {
  const size_t joint = comment_.find_first_of("=:");
  if (joint == std::string_view::npos || length_ > 0) return;
  const std::string_view key = io::trimmed(comment_.substr(1, joint - 1));
  if (key == "intent" || key == "Intent" || key == "label")
    commented_intent_ = io::trimmed(comment_.substr(joint + 1));
}

void TokenReader::close_sentence(Record& record, Row ending) {
  data::LabelledSentence& sentence = record.sentence;
  move_to(first_line_);
  trim(sentence.tokens);
  trim(*sentence.tags);
  for (std::vector<std::string>& cells : record.more) trim(cells);
  if (!layout_->tags || std::ranges::all_of(*sentence.tags, &std::string::empty)) sentence.tags.reset();

  if (sentence.tags && record.more.empty() && length_ > 2 && sentence.tokens.back() == "EOS" &&
      sentence.tokens.front() == "BOS" && sentence.tags->front() == "O" &&
      !looks_like_span_tag(sentence.tags->back()))
    commented_intent_ = take_closing_intent(sentence.tokens, *sentence.tags);
  const std::string& intent = intent_.empty() ? commented_intent_ : intent_;
  if (intent.empty()) {
    sentence.intent.reset();
  } else {
    sentence.intent = intent_named(intent, options_.intent_names);
  }
  intent_.clear();
  commented_intent_.clear();

  const bool is_only =
      std::exchange(is_first_, false) &&
      (ending == Row::end || lines_.arrived().find_first_not_of(" \t\r\n") == std::string_view::npos);
  const size_t longest = !is_only                          ? kLongSentence
                         : layout_->spelling.marks_spans() ? kLongOnlySentence
                                                           : kLongOnlySentenceWithoutSpans;
  if (length_ > longest && is_only) {
    warn(formatted("no blank line ends a sentence, so all {} are one; put a blank line after each sentence{}",
                   io::counted(static_cast<int64_t>(length_), "token"),
                   layout_->spelling.marks_spans()
                       ? ""
                       : ", or pass --fields text=1,intent=2 if each row is a sentence"));
  } else if (length_ > longest) {
    warn(formatted("no blank line ends the sentence within {}", io::counted(kLongSentence, "token")));
  }
  length_ = 0;
}

}  // namespace plait::corpus
