#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "plait/data/corpus.h"
#include "plait/text/junctions.h"
#include "plait/text/tokenizer.h"

namespace plait::text {

// The tokens from `first` up to `last`.
struct Stretch {
  size_t first = 0;
  size_t last = 0;
};

// Finds the rules under which the boundaries of some training data can be reached in any text.
class SplittingLearner {
 public:
  // The entities lie within the text. `file` and `line` are where it stands.
  void observe_text(std::string_view text, std::span<const data::Mention> entities, std::string_view file,
                    int64_t line);
  void observe_tokens(std::span<const std::string_view> tokens, std::span<const Stretch> spans);
  // Of any sequence, whichever way it was split.
  void observe_sentences(std::span<const Token> tokens);

  // `earlier` and what has been observed.
  Splitting learned(Splitting earlier = {}) const;

  // Entities that end amid the letters or digits of a word, which is often a slip in their offsets.
  struct Slips {
    int64_t count = 0;
    int64_t first_text = 0;  // among those observed
    std::string first_place;
    std::string example;

    void add(const Slips& more);
  };
  Slips followed_slips() const { return slips(true); }
  Slips widened_slips() const { return slips(false); }

 private:
  struct InnerCut {
    std::set<std::string> words;  // a few of those that it cuts
    Slips slips;
  };
  struct Evidence {
    int64_t inside = 0;  // distinct tokens that hold the pattern
    int64_t apart = 0;
    int64_t clitics = 0;
  };

  void observe_boundary(Run run, size_t place, bool starts, std::string_view file, int64_t line);
  void observe_word(std::string_view word);
  void observe_pair(std::string_view left, std::string_view right, bool at_edge, bool opens_span);
  void observe_mark(std::string_view left, std::string_view mark, std::string_view right, int64_t weight);
  std::string pattern_between(std::string_view left, std::string_view right);
  bool is_followed(const std::string& pattern, const InnerCut& cut) const;
  void add_rules_of_tokens(Splitting& splitting) const;
  Slips slips(bool followed) const;

  std::vector<Junction> junctions_;
  Splitting needed_;
  std::map<std::string, InnerCut> inner_cuts_;
  int64_t texts_ = 0;
  int64_t entities_ = 0;
  int64_t inner_boundaries_ = 0;
  bool has_thai_text_ = false;

  std::map<std::string, Evidence, std::less<>> evidence_;
  std::set<std::string, std::less<>> words_;  // those that are more than plain letters
  std::set<std::string> endings_;             // short Korean tokens that follow a span

  std::map<int64_t, int64_t> lengths_;
  int64_t sequences_ = 0;
  int64_t with_several_sentences_ = 0;
};

}  // namespace plait::text
