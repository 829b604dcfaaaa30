// WordPiece takes the longest piece that fits, again and again. If none does, the whole word is unknown.

#include <algorithm>
#include <array>
#include <optional>

#include "plait/text/subwords/parts/bert_words.h"
#include "plait/text/subwords/parts/limits.h"
#include "plait/text/subwords/parts/splitter.h"
#include "plait/text/subwords/parts/trie.h"

namespace plait::text::subwords {
namespace {

// Words of ASCII letters and digits are matched where they stand. Only an `other` byte needs the normalizer.
enum class Byte : uint8_t { alphanumeric, other, space, punctuation };

constexpr auto kBytes = [] {
  std::array<Byte, 256> bytes{};
  for (int code = 0; code < 256; ++code) {
    bytes[code] = code > ' ' && code < 0x7F ? Byte::alphanumeric : Byte::other;
    if (is_ascii_punctuation(code)) bytes[code] = Byte::punctuation;
    if (code == ' ' || code == '\t' || code == '\n' || code == '\r') bytes[code] = Byte::space;
  }
  return bytes;
}();

Byte kind_of(char byte) { return kBytes[static_cast<uint8_t>(byte)]; }

class WordPiece final : public Splitter {
 public:
  WordPiece(SectionReader& stored, Ids ids)
      : rules_(stored.record<BertRules>()), trie_(stored, ids.count), unknown_(ids.unknown) {
    const std::string_view prefix = stored.text();
    stored.require(prefix.find(static_cast<char>(Trie::kValueLabel)) == std::string_view::npos, "the prefix");
    if (!trie_.walk(inside_, prefix)) inside_ = Trie::kLeaf;
    for (int code = 0; code < 256; ++code)
      cased_[code] = static_cast<char>(rules_.lowers != 0 && code >= 'A' && code <= 'Z' ? code + 32 : code);
  }

  void split(std::string_view text, bool /*is_word*/, std::vector<Piece>& pieces) const override {
    uint32_t words = 0;
    const auto add_normalized = [&](const Word& word) {
      const auto origin = [&](uint32_t first, uint32_t last) { return word.origin(first, last); };
      const int64_t characters =
          std::ssize(word.text()) - std::ranges::count_if(word.text(), continues_character);
      add_word(word.text(), characters, origin, words++, pieces);
    };
    Scratch scratch;
    std::optional<BertWords> normalizer;

    const auto size = static_cast<uint32_t>(text.size());
    for (uint32_t at = 0; at < size;) {
      const uint32_t start = at;
      const Byte first = kind_of(text[at]);
      if (first >= Byte::space) {
        ++at;
        if (first == Byte::space) continue;
      } else {
        while (at < size && kind_of(text[at]) == Byte::alphanumeric) ++at;
        if (at < size && kind_of(text[at]) == Byte::other) {
          while (at < size && kind_of(text[at]) < Byte::space) ++at;
          if (!normalizer) normalizer.emplace(rules_, scratch, add_normalized);
          normalizer->read(text, {start, at});
          continue;
        }
      }
      const auto origin = [start](uint32_t from, uint32_t to) { return Extent{start + from, start + to}; };
      add_word({&text[start], at - start}, at - start, origin, words++, pieces);
    }
  }

 private:
  template <class Origin>
  void add_word(std::string_view word, int64_t characters, const Origin& origin, uint32_t number,
                std::vector<Piece>& pieces) const {
    const size_t before = pieces.size();
    const auto size = static_cast<uint32_t>(word.size());
    for (uint32_t start = 0; characters <= rules_.longest_word;) {
      Trie::Node node = start == 0 ? Trie::kRoot : inside_;
      Trie::Node longest = node;
      uint32_t end = start;
      const uint32_t stop = std::min<uint32_t>(size, start + kMaxPieceBytes);
      for (uint32_t at = start; at < stop && trie_.step(node, cased_[static_cast<uint8_t>(word[at])]);) {
        ++at;
        longest = Trie::ends(node) ? node : longest;
        end = Trie::ends(node) ? at : end;
      }
      if (end == start) break;
      const Extent extent = origin(start, end);
      pieces.push_back({static_cast<int32_t>(trie_.value(longest)), extent.start, extent.end, number});
      if (end == size) return;
      start = end;
    }
    pieces.resize(before);
    const Extent extent = origin(0, size);
    pieces.push_back({unknown_, extent.start, extent.end, number});
  }

  BertRules rules_;
  Trie trie_;
  int32_t unknown_;
  Trie::Node inside_ = Trie::kRoot;  // after the prefix of the pieces that continue a word
  std::array<char, 256> cased_{};
};

}  // namespace

void store(const WordPieceDefinition& wordpiece, const Definition& definition, SectionWriter& stored) {
  std::vector<Trie::Entry> entries;
  for (uint32_t id = 0; id < definition.pieces.size(); ++id) {
    if (!definition.pieces[id].special) entries.push_back({definition.pieces[id].text, id});
  }
  stored.record(wordpiece.rules);
  stored.array(Trie::build(std::move(entries), definition.file));
  stored.text(wordpiece.prefix);
}

std::unique_ptr<Splitter> open_wordpiece(SectionReader& stored, Ids ids) {
  return std::make_unique<WordPiece>(stored, ids);
}

}  // namespace plait::text::subwords
