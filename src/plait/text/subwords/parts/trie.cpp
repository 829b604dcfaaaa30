#include "plait/text/subwords/parts/trie.h"

#include <algorithm>
#include <array>
#include <bit>

#include "plait/core/format.h"
#include "plait/io/text.h"

namespace plait::text::subwords {
namespace {

using Node = Trie::Node;
using Entries = std::span<const Trie::Entry>;

constexpr size_t kBlock = 256;  // the children of a node lie in one
constexpr size_t kMostNodes = size_t{1} << (32 - Trie::kNumberShift);
// Gaps in earlier blocks are given up, which keeps the search short and a key's nodes near each other.
constexpr size_t kOpenBlocks = 16;

class Bits {
 public:
  bool has(size_t place) const { return (words_[place / 64] >> place % 64 & 1) != 0; }
  void set(size_t place) { words_[place / 64] |= uint64_t{1} << place % 64; }
  void grow(size_t size) { words_.resize(size / 64); }
  // The first place from `place` on that is not set, or the size.
  size_t next_clear(size_t place) const {
    for (; place / 64 < words_.size(); place = (place | 63) + 1) {
      if (const uint64_t clear = ~words_[place / 64] >> place % 64) return place + std::countr_zero(clear);
    }
    return place;
  }

 private:
  std::vector<uint64_t> words_;
};

class Builder {
 public:
  explicit Builder(std::string_view file) : file_(file) {}

  std::vector<Node> take() { return std::move(nodes_); }

  // Lays out what follows the `depth` bytes that these sorted keys share, and returns the base.
  uint32_t place(Entries entries, size_t depth) {
    const bool ends = !entries.empty() && entries.front().key.size() == depth;
    const Entries longer = entries.subspan(ends ? 1 : 0);
    labels_.assign(ends ? 1 : 0, Trie::kValueLabel);
    for (Entries rest = longer; !rest.empty();) labels_.push_back(take_group(rest, depth).front().key[depth]);

    const uint32_t base = depth == 0 ? add_block() : free_base();
    bases_.set(base);
    for (const uint8_t label : labels_) taken_.set(base ^ label);
    if (ends) nodes_[base ^ Trie::kValueLabel] |= entries.front().value << Trie::kNumberShift;

    for (Entries rest = longer; !rest.empty();) {
      const Entries group = take_group(rest, depth);
      const auto label = static_cast<uint8_t>(group.front().key[depth]);
      const bool child_ends = group.front().key.size() == depth + 1;
      const bool is_leaf = child_ends && group.size() == 1;
      const uint32_t number = is_leaf ? group.front().value : place(group, depth + 1);
      nodes_[base ^ label] =
          number << Trie::kNumberShift | (is_leaf ? Trie::kLeaf : 0) | (child_ends ? Trie::kEnds : 0) | label;
    }
    return base;
  }

 private:
  // The first keys, which have the same byte at `depth`.
  static Entries take_group(Entries& entries, size_t depth) {
    size_t count = 1;
    while (count < entries.size() && entries[count].key[depth] == entries[0].key[depth]) ++count;
    const Entries group = entries.first(count);
    entries = entries.subspan(count);
    return group;
  }

  uint32_t free_base() {
    first_open_ = taken_.next_clear(first_open_);
    for (size_t slot = first_open_; slot < nodes_.size(); slot = taken_.next_clear(slot + 1)) {
      const auto base = static_cast<uint32_t>(slot ^ labels_[0]);
      const auto is_taken = [&](uint8_t label) { return taken_.has(base ^ label); };
      if (!bases_.has(base) && std::ranges::none_of(labels_, is_taken)) return base;
    }
    return add_block();
  }

  uint32_t add_block() {
    const size_t first = nodes_.size();
    if (first == kMostNodes) {
      fail<FileError>("{}: the pieces need more than the limit of {}", file_,
                      io::counted(kMostNodes, "trie node"));
    }
    nodes_.resize(first + kBlock, Trie::kValueLabel);
    taken_.grow(nodes_.size());
    bases_.grow(nodes_.size());
    first_open_ = std::max(first_open_, first - std::min(first, kOpenBlocks * kBlock));
    return static_cast<uint32_t>(first);
  }

  std::string_view file_;
  std::vector<Node> nodes_;
  Bits taken_;
  Bits bases_;
  size_t first_open_ = 0;
  std::vector<uint8_t> labels_;
};

}  // namespace

std::vector<Node> Trie::build(std::vector<Entry> entries, std::string_view file) {
  std::erase_if(entries, [](const Entry& entry) { return entry.key.empty(); });
  std::ranges::reverse(entries);
  std::ranges::stable_sort(entries, {}, &Entry::key);
  entries.erase(std::ranges::unique(entries, {}, &Entry::key).begin(), entries.end());
  Builder builder(file);
  builder.place(entries, 0);
  return builder.take();
}

void Trie::set_value(std::span<Node> nodes, std::string_view key, uint32_t value) {
  uint32_t place = 0;
  for (Node node = kRoot; const char byte : key) {
    place = (node >> kNumberShift) ^ static_cast<uint8_t>(byte);
    node = nodes[place];
  }
  if ((nodes[place] & kLeaf) == 0) place = (nodes[place] >> kNumberShift) ^ kValueLabel;
  nodes[place] = value << kNumberShift | (nodes[place] & (kEnds | kLeaf | 0xFF));
}

Trie::Trie(SectionReader& stored, uint32_t values) {
  const std::span<const Node> nodes = stored.array<Node>();
  stored.require(!nodes.empty() && nodes.size() % kBlock == 0, "the trie's size");
  nodes_ = nodes.data();
  // Without branches, which no processor could predict here.
  bool right = true;
  for (const Node node : nodes) {
    const uint32_t number = node >> kNumberShift;
    const bool has_base = ((node & kLeaf) == 0) & (static_cast<uint8_t>(node) != kValueLabel);
    const bool in_range = number < std::array<size_t, 2>{values, nodes.size()}[has_base];
    const uint32_t points = has_base & in_range & ends(node);
    const uint32_t own_value = nodes[(number ^ kValueLabel) * points] >> kNumberShift;
    right &= in_range & (own_value * points < values);
  }
  stored.require(right, "the trie");
}

}  // namespace plait::text::subwords
