// Unigram takes the pieces whose scores have the highest sum. Most words are one piece, which needs no
// search.

#include <algorithm>

#include "plait/text/subwords/parts/limits.h"
#include "plait/text/subwords/parts/metaspace.h"
#include "plait/text/subwords/parts/splitter.h"
#include "plait/text/subwords/parts/trie.h"

namespace plait::text::subwords {
namespace {

// What an unknown character scores below the lowest piece.
constexpr double kUnknownPenalty = 10;

// A value of the trie is twice the id, and one more if that piece beats every way to split it.
constexpr uint32_t kBestWhole = 1;
int32_t id_of(uint32_t value) { return static_cast<int32_t>(value / 2); }

// The best way to some place in a word, by its last piece.
struct Step {
  double score = 0;
  uint32_t size = 0;  // 0 until a way is found
  int32_t id = 0;
};

struct Viterbi {
  // Leaves a step for each place between the word's characters.
  void search(std::string_view word, std::pmr::vector<Step>& steps) const {
    steps.assign(word.size() + 1, {});
    const auto size = static_cast<uint32_t>(word.size());
    for (uint32_t start = 0; start < size;) {
      const double so_far = steps[start].score;
      const auto offer = [&](uint32_t end, int32_t id) {
        const double score = scores[id] + so_far;
        if (steps[end].size == 0 || score > steps[end].score) steps[end] = {score, end - start, id};
      };
      const uint32_t next = start + character_size(word[start]);
      const uint32_t stop = std::min<uint32_t>(size, start + kMaxPieceBytes);
      bool is_known = false;
      Trie::Node node = Trie::kRoot;
      for (uint32_t at = start; at < stop && trie.step(node, word[at]);) {
        ++at;
        if (!Trie::ends(node)) continue;
        offer(at, id_of(trie.value(node)));
        is_known |= at == next;
      }
      if (!is_known) offer(next, unknown);
      start = next;
    }
  }

  std::span<const double> scores;  // by id, with that of an unknown character for `unknown`
  Trie trie;
  int32_t unknown;
};

class Unigram final : public Splitter {
 public:
  Unigram(SectionReader& stored, Ids ids)
      : rules_(stored.record<MetaspaceRules>()),
        charsmap_(stored),
        viterbi_{stored.array<double>(), Trie(stored, 2 * ids.count), ids.unknown} {
    stored.require(std::ssize(viterbi_.scores) == ids.count, "the number of scores");
  }

  void split(std::string_view text, bool /*is_word*/, std::vector<Piece>& pieces) const override {
    Scratch scratch;
    std::pmr::vector<Step> steps(&scratch);
    uint32_t words = 0;
    read_metaspace_words(text, charsmap_, rules_, scratch,
                         [&](const Word& word) { add_word(word, words++, steps, pieces); });
  }

 private:
  void add_word(const Word& word, uint32_t number, std::pmr::vector<Step>& steps,
                std::vector<Piece>& pieces) const {
    const auto add = [&](int32_t id, uint32_t start, uint32_t end) {
      const Extent extent = word.origin(start, end);
      pieces.push_back({id, extent.start, extent.end, number});
    };
    const auto size = static_cast<uint32_t>(word.text().size());
    if (Trie::Node node = Trie::kRoot; viterbi_.trie.walk(node, word.text()) && Trie::ends(node)) {
      if (const uint32_t value = viterbi_.trie.value(node); (value & kBestWhole) != 0)
        return add(id_of(value), 0, size);
    }
    // `assign` would take just what is needed, and scratch memory is not given back.
    if (steps.capacity() <= size) steps.reserve(std::max<size_t>(size + 1, 2 * steps.capacity() + 64));
    viterbi_.search(word.text(), steps);
    const int64_t before = std::ssize(pieces);
    for (uint32_t end = size; end > 0;) {
      const int32_t id = steps[end].id;
      uint32_t start = end - steps[end].size;
      while (id == viterbi_.unknown && start > 0 && steps[start].id == id) start -= steps[start].size;
      add(id, start, end);
      end = start;
    }
    std::reverse(pieces.begin() + before, pieces.end());
  }

  MetaspaceRules rules_;
  Charsmap charsmap_;
  Viterbi viterbi_;
};

}  // namespace

void store(const UnigramDefinition& unigram, const Definition& definition, SectionWriter& stored) {
  std::vector<double> scores = unigram.scores;
  scores.resize(definition.pieces.size());
  scores[definition.unknown] = std::ranges::min(unigram.scores) - kUnknownPenalty;

  std::vector<Trie::Entry> entries;
  for (uint32_t id = 0; id < definition.pieces.size(); ++id) {
    if (!definition.pieces[id].special) entries.push_back({definition.pieces[id].text, 2 * id});
  }
  std::vector<Trie::Node> nodes = Trie::build(entries, definition.file);

  const Viterbi viterbi{scores, Trie(nodes), definition.unknown};
  std::pmr::vector<Step> steps;
  for (const auto [piece, value] : entries) {
    if (!piece.starts_with(kMetaspaceText)) continue;
    viterbi.search(piece, steps);
    if (steps.back().id == id_of(value)) Trie::set_value(nodes, piece, value | kBestWhole);
  }
  stored.record(unigram.rules);
  stored.text(unigram.charsmap);
  stored.array(scores);
  stored.array(nodes);
}

std::unique_ptr<Splitter> open_unigram(SectionReader& stored, Ids ids) {
  return std::make_unique<Unigram>(stored, ids);
}

}  // namespace plait::text::subwords
