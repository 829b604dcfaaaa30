#pragma once

#include <map>
#include <string>
#include <string_view>
#include <unordered_map>

namespace plait::text {

// For each label, the canonical value of each text. Those under the empty label serve all labels.
using SynonymTable = std::map<std::string, std::map<std::string, std::string>>;

// What is left of a text without its case, its spaces, and the stops, hyphens and apostrophes that people
// leave out. They stay between digits and before a first one, since "1.5" and "-15" are not "15".
std::string loose_form(std::string_view text);

// Adds the entries of `newer`, which replace those with the same label and loose form.
void overlay(SynonymTable& table, const SynonymTable& newer);

// Finds the canonical value of a span.
class Synonyms {
 public:
  // `table` must outlive this.
  explicit Synonyms(const SynonymTable& table);

  bool empty() const { return labels_.empty(); }
  // A label's own entries come first, and among them one that is spelt just so. A value also stands for
  // itself. Null if there is none.
  const std::string* find(std::string_view label, std::string_view text) const;

 private:
  struct Values {
    std::unordered_map<std::string_view, const std::string*> exact;
    std::unordered_map<std::string, const std::string*> loose;
  };

  std::map<std::string_view, Values> labels_;
};

}  // namespace plait::text
