#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "plait/text/subwords/parts/sections.h"

namespace plait::text::subwords {

// A double array over the bytes of UTF-8 text, in which a step is one load.
//
// A node is 32 bits: the byte that leads to it, two flags, and a number. The number of a leaf is its value.
// That of any other node is its base, which no other has: the child for a byte lies at `base ^ byte`. If a
// key ends at such a node, its value is in the child for 0xFF, which UTF-8 never uses.
class Trie {
 public:
  using Node = uint32_t;
  static constexpr Node kRoot = 0;
  static constexpr Node kEnds = 1 << 8;
  static constexpr Node kLeaf = 1 << 9;
  static constexpr int kNumberShift = 10;
  static constexpr uint8_t kValueLabel = 0xFF;

  struct Entry {
    std::string_view key;
    uint32_t value;
  };
  // Passes over empty keys. Of equal keys the last counts.
  static std::vector<Node> build(std::vector<Entry> entries, std::string_view file);
  // Of a key that the nodes have.
  static void set_value(std::span<Node> nodes, std::string_view key, uint32_t value);

  explicit Trie(std::span<const Node> nodes) : nodes_(nodes.data()) {}
  // Checks that no walk leaves the array, and that each value is below `values`. A walk may go on for ever.
  Trie(SectionReader& stored, uint32_t values);

  // False if no key goes on so, and then the node is of no use.
  bool step(Node& node, char byte) const {
    if ((node & kLeaf) != 0) return false;
    const auto label = static_cast<uint8_t>(byte);
    node = nodes_[(node >> kNumberShift) ^ label];
    return static_cast<uint8_t>(node) == label;
  }
  bool walk(Node& node, std::string_view bytes) const {
    for (const char byte : bytes) {
      if (!step(node, byte)) return false;
    }
    return true;
  }

  static bool ends(Node node) { return (node & kEnds) != 0; }
  // Of a node at which a key ends.
  uint32_t value(Node node) const {
    return ((node & kLeaf) != 0 ? node : nodes_[(node >> kNumberShift) ^ kValueLabel]) >> kNumberShift;
  }

 private:
  const Node* nodes_ = nullptr;
};

}  // namespace plait::text::subwords
