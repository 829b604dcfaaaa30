#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

// What a checkpoint's files say of its tokenizer, before that is laid out for speed.
namespace plait::text::subwords {

// Settings are stored as they lie in memory, so each is an int32_t.
struct BertRules {
  int32_t cleans = 1;  // drops control characters
  int32_t isolates_han = 1;
  int32_t strips_accents = 1;
  int32_t lowers = 1;
  int32_t longest_word = 100;  // in characters
};

struct ByteLevelRules {
  int32_t adds_space = 0;  // before a text that does not start with one
  int32_t trims_offsets = 0;
  int32_t keeps_first_space = 0;  // in offsets that are trimmed
};

struct MetaspaceRules {
  int32_t strips_end = 0;
  int32_t run_of_spaces = 0;  // the code point that two or more become, or 0 if they stay
  int32_t splits_at_white_space = 0;
};

struct WordPieceDefinition {
  BertRules rules;
  std::string prefix = "##";  // of a piece that continues a word
};

struct BpeDefinition {
  ByteLevelRules rules;
  std::vector<std::pair<std::string, std::string>> merges;  // by rank
};

struct UnigramDefinition {
  MetaspaceRules rules;
  std::string charsmap;        // may be empty
  std::vector<double> scores;  // by id; added special pieces may follow the last
};

struct Definition {
  struct Entry {
    std::string text;      // empty for an id that is not used
    bool special = false;  // so no text gives it
  };

  // Checks the limits, and that the id has no other text.
  void add(int64_t id, std::string_view text);
  // The last id of that text, or -1.
  int32_t find(std::string_view text) const;
  // Makes that piece a special one, and returns its id. Throws if there is none.
  int32_t make_special(std::string_view text);

  std::string file;  // for errors
  std::vector<Entry> pieces;
  int32_t begin = 0;
  int32_t end = 0;
  int32_t unknown = 0;
  // A kind's place here is its number in the stored form.
  std::variant<WordPieceDefinition, BpeDefinition, UnigramDefinition> model;
};

Definition read_tokenizer_json(const std::filesystem::path& file);
// With the settings in the JSON files beside it.
Definition read_vocab_txt(const std::filesystem::path& file);

}  // namespace plait::text::subwords
