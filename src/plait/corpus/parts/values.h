#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/io/value.h"

// Lenient reading of what other tools write, where null counts as absent. Errors do not name the place, which
// the reader adds.
namespace plait::corpus {

// The first of these keys that the value has, or null.
const io::Value* find_any(const io::Value& object, std::initializer_list<std::string_view> keys);
// Text as it is, a number or a flag as it is written in JSON, and nothing for null.
std::string text_of(const io::Value& value);
std::string text_at(const io::Value& object, std::string_view key);
// Also from 7.0, as data frames write it, and from "7".
std::optional<int64_t> integer_of(const io::Value& value);
// Empty if the key is absent.
std::span<const io::Value> list_at(const io::Value& object, std::string_view key);
// The texts of a list.
std::vector<std::string> texts_at(const io::Value& object, std::string_view key);

// The list or object that a cell holds, written as JSON or as Python and NumPy print it. Else empty.
std::optional<io::Value> parse_literal(std::string_view cell);

// The value as a list, if it is one or a cell that holds one. It may be null.
std::optional<io::Value> list_in(const io::Value* value);
// Whether it is a list of at least two flags or numbers from 0 to 1, as one for each class would be.
bool is_class_vector(const io::Value& value);

int64_t count_words(std::string_view text);
// Without spaces, tabs and line breaks at its ends.
std::string_view stripped(std::string_view text);
// Sets `words` to those of the text, and reuses their memory.
void split_words(std::string_view text, std::vector<std::string>& words);

}  // namespace plait::corpus
