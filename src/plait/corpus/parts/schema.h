#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/corpus/parts/names.h"
#include "plait/corpus/parts/remarks.h"
#include "plait/corpus/parts/tags.h"
#include "plait/corpus/parts/token_spans.h"
#include "plait/io/value.h"

namespace plait::corpus {

enum class Role : uint8_t { text, tokens, markup, tags, entities, intent, none };

// Which keys of a file's objects hold the words and the labels. It is found from the first objects, by the
// keys' names and the shapes of their values.
struct Schema {
  // What the keys are, which sets how far an unknown name is taken for a label.
  enum class Keys : uint8_t { json, tool, header, numbers };

  std::map<std::string, Role, std::less<>> roles;  // of every key that the sample has
  bool has_markup_in_text = false;
  bool has_entities = false;
  bool tags_end_in_intent = false;
  size_t classes = 0;                 // if the intents are lists with a flag for each
  std::optional<TokenEnd> token_end;  // if the entities count tokens
  TagSpelling spelling;
  Account account;
};

// `sample` holds objects. For a table, the first has all columns in their order.
Schema find_schema(std::span<const io::Value* const> sample, Schema::Keys keys, const ReadOptions& options);

// The role of a key that first appears after the sample. Empty if it is no label.
std::optional<Role> role_of_late_key(const io::Value& object, const io::Value::Member& member,
                                     const ReadOptions& options);

}  // namespace plait::corpus
