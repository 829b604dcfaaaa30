#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "plait/corpus/reader.h"

namespace plait::corpus {

// How surely a name stands for something. Where several keys could, the lowest wins.
enum class Rank : uint8_t { own, plain, usual, possible, faint, none };

// What the name of a key or a column suggests that it holds. Its values then decide among these.
struct Meaning {
  Rank text = Rank::none;
  Rank tokens = Rank::none;
  Rank markup = Rank::none;  // text with its entities in brackets
  Rank tags = Rank::none;
  Rank entities = Rank::none;
  Rank intent = Rank::none;
  bool is_sentence_id = false;
  bool is_document_id = false;
  bool is_reply = false;        // to the text, and so not the text
  bool is_bookkeeping = false;  // such as an id or a date

  bool may_be_words() const { return text != Rank::none || tokens != Rank::none || markup != Rank::none; }
  bool may_be_labels() const { return tags != Rank::none || entities != Rank::none || intent != Rank::none; }
};

// Whatever its case, spaces and punctuation.
Meaning meaning_of(std::string_view name);

inline constexpr std::string_view kNoField = "none";

// What --fields gives for "text", "tags", "entities", "intent" or "list". Empty if it does not.
std::string_view field_of(const ReadOptions& options, std::string_view role);
// The place of the column that `field` names or numbers, among `width` columns that may have `names`.
size_t find_column(std::string_view field, std::span<const std::string> names, size_t width);
// `number` counts from 1, or from -1 on the right.
size_t find_column(int64_t number, size_t width);

}  // namespace plait::corpus
