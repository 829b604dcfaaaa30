// Byte-level BPE, as in GPT-2 and RoBERTa. Most words are one piece, which a trie finds without any merge.

#include <algorithm>
#include <array>
#include <unordered_map>

#include "plait/core/format.h"
#include "plait/io/text.h"
#include "plait/text/subwords/parts/gpt2_words.h"
#include "plait/text/subwords/parts/merges.h"
#include "plait/text/subwords/parts/splitter.h"
#include "plait/text/subwords/parts/trie.h"

namespace plait::text::subwords {
namespace {

// A vocabulary spells a byte as itself if that is visible in Latin-1, and the others as U+0100 onwards.
constexpr int32_t kLetterCount = 256 + 68;
constexpr auto kByteOfLetter = [] {
  std::array<int32_t, kLetterCount> bytes{};
  for (int32_t byte = 0, spare = 256; byte < 256; ++byte) {
    const bool visible = (byte > ' ' && byte < 0x7F) || (byte > 0xA0 && byte != 0xAD);
    bytes[byte] = -1;
    bytes[visible ? byte : spare++] = byte;
  }
  return bytes;
}();

// Empty if the spelling stands for no bytes.
std::string bytes_of(std::string_view spelling) {
  std::string bytes;
  for (uint32_t at = 0; at < spelling.size();) {
    const int32_t letter = take_character(spelling, at);
    if (letter >= kLetterCount || kByteOfLetter[letter] < 0) return {};
    bytes += static_cast<char>(kByteOfLetter[letter]);
  }
  return bytes;
}

std::array<int32_t, 256> ids_of_bytes(const std::vector<std::string>& bytes, std::string_view file) {
  std::array<int32_t, 256> ids{};
  ids.fill(-1);
  for (int32_t id = 0; id < std::ssize(bytes); ++id) {
    if (bytes[id].size() == 1) ids[static_cast<uint8_t>(bytes[id][0])] = id;
  }
  for (int byte = 0; byte < 256; ++byte) {
    const bool in_utf8 = byte < 0xF5 && byte != 0xC0 && byte != 0xC1;
    if (ids[byte] < 0 && in_utf8) fail<FileError>("{}: the vocabulary lacks the byte {:#04x}", file, byte);
    ids[byte] = std::max(ids[byte], 0);
  }
  return ids;
}

std::vector<Merges::Rule> rules_of(const BpeDefinition& bpe, const Definition& definition) {
  std::unordered_map<std::string_view, int32_t> ids(definition.pieces.size());
  for (int32_t id = 0; id < std::ssize(definition.pieces); ++id) ids[definition.pieces[id].text] = id;
  const auto id_of = [&](std::string_view text) {
    const auto found = ids.find(text);
    if (found == ids.end() || text.empty())
      fail<FileError>("{}: the vocabulary lacks {}, which a merge needs", definition.file,
                      io::in_quotes(text));
    return found->second;
  };
  std::vector<Merges::Rule> rules;
  for (const auto& [left, right] : bpe.merges) {
    const Merges::Rule rule{id_of(left), id_of(right), id_of(left + right)};
    if (!definition.pieces[rule.joined].special) rules.push_back(rule);
  }
  return rules;
}

class Bpe final : public Splitter {
 public:
  Bpe(SectionReader& stored, Ids ids)
      : rules_(stored.record<ByteLevelRules>()),
        merges_(stored, ids.count),
        whole_words_(stored, ids.count) {}

  void split(std::string_view text, bool is_word, std::vector<Piece>& pieces) const override {
    if (text.empty()) return;
    Scratch scratch;
    std::pmr::string longer(&scratch);
    if ((is_word || rules_.adds_space != 0) && text[0] != ' ') longer.append(1, ' ').append(text);
    const std::string_view spaced = longer.empty() ? text : longer;

    Merges::Work work(scratch);
    for (uint32_t start = 0, number = 0; start < spaced.size(); ++number) {
      const std::string_view word(&spaced[start], end_of_gpt2_word(spaced, start) - start);
      const auto add = [&](int32_t id, uint32_t first, uint32_t last) {
        const Extent extent = origin(text, spaced, {start + first, start + last});
        pieces.push_back({id, extent.start, extent.end, number});
      };
      const auto size = static_cast<uint32_t>(word.size());
      if (Trie::Node node = Trie::kRoot; whole_words_.walk(node, word) && Trie::ends(node)) {
        add(static_cast<int32_t>(whole_words_.value(node)), 0, size);
      } else {
        const std::span<const Merges::Symbol> symbols = merges_.apply(word, work);
        for (uint32_t at = 0; at < size; at = symbols[at].end) add(symbols[at].id, at, symbols[at].end);
      }
      start += size;
    }
  }

 private:
  // The whole characters of `text` that these bytes of `spaced` came from. An added space counts as part of
  // the first character.
  Extent origin(std::string_view text, std::string_view spaced, Extent bytes) const {
    const auto added = static_cast<uint32_t>(spaced.size() - text.size());
    uint32_t start = std::max(bytes.start, added) - added;
    uint32_t end = std::max(bytes.end - added, 1U);
    while (continues_character(text[start])) --start;
    while (end < text.size() && continues_character(text[end])) ++end;
    if (rules_.trims_offsets == 0) return {start, end};

    uint32_t leading = 0;
    uint32_t trailing = 0;
    while (bytes.start + leading < bytes.end && spaced[bytes.start + leading] == ' ') ++leading;
    while (bytes.start + trailing < bytes.end && spaced[bytes.end - trailing - 1] == ' ') ++trailing;
    if (start == 0 && leading == 1 && rules_.keeps_first_space != 0) leading = 0;
    for (; leading > 0 && start < end; --leading) start += character_size(text[start]);
    for (; trailing > 0 && start < end; --trailing) {
      while (continues_character(text[--end])) continue;
    }
    return {start, end};
  }

  ByteLevelRules rules_;
  Merges merges_;
  Trie whole_words_;
};

}  // namespace

void store(const BpeDefinition& bpe, const Definition& definition, SectionWriter& stored) {
  std::vector<std::string> bytes;
  for (const Definition::Entry& piece : definition.pieces)
    bytes.push_back(piece.special ? std::string() : bytes_of(piece.text));
  const Merges::Tables tables(ids_of_bytes(bytes, definition.file), rules_of(bpe, definition),
                              definition.file);

  // Merges do not lead to every piece.
  const Merges merges(tables);
  Scratch scratch;
  Merges::Work work(scratch);
  std::vector<Trie::Entry> whole_words;
  for (const std::string& word : bytes) {
    if (word.empty() || io::find_invalid_utf8(word) != std::string_view::npos) continue;
    if (const Merges::Symbol first = merges.apply(word, work).front(); first.end == word.size())
      whole_words.push_back({word, static_cast<uint32_t>(first.id)});
  }
  stored.record(bpe.rules);
  tables.store(stored);
  stored.array(Trie::build(std::move(whole_words), definition.file));
}

std::unique_ptr<Splitter> open_bpe(SectionReader& stored, Ids ids) {
  return std::make_unique<Bpe>(stored, ids);
}

}  // namespace plait::text::subwords
