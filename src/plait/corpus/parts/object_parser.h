#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <vector>

#include "plait/corpus/parts/entities.h"
#include "plait/corpus/parts/schema.h"
#include "plait/data/sentence.h"
#include "plait/io/value.h"

namespace plait::corpus {

// Makes a sentence of an object, whose keys have the roles of a schema. All three must outlive it.
class ObjectParser {
 public:
  ObjectParser(const Schema& schema, const ReadOptions& options, EntityReader& entities);

  // Takes the object's texts. An Error does not name the place.
  void parse(io::Value& object, int64_t line, data::LabelledSentence& sentence);

  // Of the last object.
  const std::vector<std::string>& unused_keys() const { return unused_keys_; }
  bool has_own_entities() const { return has_own_entities_; }
  bool has_read_markup() const {
    return schema_.has_markup_in_text || members_[static_cast<size_t>(Role::markup)] != nullptr;
  }

 private:
  using Member = io::Value::Member;

  Member*& member(Role role) { return members_[static_cast<size_t>(role)]; }
  void find_members(io::Value& object);
  void parse_tokens(data::LabelledSentence& sentence);
  void parse_text(int64_t line, data::LabelledSentence& sentence);
  std::vector<data::Entity> parse_entities(std::string_view text, int64_t line);
  void parse_token_spans(int64_t line, data::LabelledSentence& sentence);
  void parse_intents(Member& found, std::string& intents) const;
  void append_intents(const io::Value& value, std::string& intents) const;

  const Schema& schema_;
  const ReadOptions& options_;
  EntityReader& entities_;
  bool may_have_markup_;
  std::array<Member*, static_cast<size_t>(Role::none)> members_{};
  std::vector<std::string> unused_keys_;
  bool has_own_entities_ = false;
};

void require_object(const io::Value& value);

}  // namespace plait::corpus
