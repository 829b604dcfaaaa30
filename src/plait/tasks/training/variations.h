#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "plait/data/sentence.h"
#include "plait/tasks/training/piece_table.h"

namespace plait {

// Makes up sentences around given ones, for a teacher to label.
class Variations {
 public:
  struct Sentence {
    std::vector<std::string> words;
    bool is_garbled = false;  // so its tags mean nothing
  };

  // `sources` have tokens, and there is at least one.
  Variations(const Model& teacher, std::span<const data::LabelledSentence> sources);

  // It depends on the key alone.
  Sentence operator()(const Tensor& key) const;

 private:
  using Words = std::vector<std::string>;
  struct Source {
    Words words;
    std::vector<TokenSpan> spans;
    std::string intent;
  };
  class Draws;

  Words with_other_values(const Source& source, Draws& draws) const;
  void replace_by_neighbours(Words& words, double chance, Draws& draws) const;
  Words spliced(const Source& source, Draws& draws) const;
  void roughen(Words& words, Draws& draws) const;
  std::string any_word(Draws& draws) const;

  Thesaurus thesaurus_;
  bool has_tags_, has_intents_;
  std::vector<Source> sources_;
  std::map<std::string, std::vector<size_t>> by_intent_;
  std::map<int32_t, std::vector<Words>> values_;  // by label
  data::Vocabulary words_;
  std::vector<std::vector<int32_t>> neighbours_;  // for each of those
};

}  // namespace plait
