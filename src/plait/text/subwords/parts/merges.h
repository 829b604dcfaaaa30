#pragma once

#include <array>
#include <cstdint>
#include <memory_resource>
#include <span>
#include <string_view>
#include <vector>

#include "plait/text/subwords/parts/sections.h"
#include "plait/text/subwords/parts/word.h"

namespace plait::text::subwords {

// The merges of byte-pair encoding. The pair of lowest rank is joined first, and of equal ones the leftmost.
class Merges {
 public:
  struct Rule {
    int32_t left;
    int32_t right;
    int32_t joined;
  };

  struct Tables {
    // Of two rules for one pair the last counts.
    Tables(const std::array<int32_t, 256>& ids_of_bytes, std::span<const Rule> by_rank,
           std::string_view file);
    void store(SectionWriter& stored) const;

    std::array<int32_t, 256> bytes;
    std::vector<int32_t> joined;  // by rank
    std::vector<uint64_t> slots;  // a hash table of pairs and their ranks
  };

  // One for each byte of a word. Its pieces are that of the first byte, the one at its `end`, and so on.
  struct Symbol {
    int32_t id;
    uint32_t end;
    uint32_t previous;
    uint32_t rank;  // of the pair that it opens
  };

  struct Work {
    explicit Work(Scratch& scratch) : symbols(&scratch), queue(&scratch) {}

    std::pmr::vector<Symbol> symbols;
    std::pmr::vector<uint64_t> queue;
  };

  explicit Merges(const Tables& tables)
      : bytes_(tables.bytes), joined_(tables.joined), slots_(tables.slots) {}
  Merges(SectionReader& stored, int32_t pieces);

  // `word` is not empty. The result lies in `work`.
  std::span<const Symbol> apply(std::string_view word, Work& work) const;

 private:
  uint32_t rank_of(int32_t left, int32_t right) const;
  void join(std::span<Symbol> symbols, uint32_t at) const;
  void join_by_search(std::span<Symbol> symbols) const;
  void join_by_queue(std::span<Symbol> symbols, std::pmr::vector<uint64_t>& queue) const;

  std::span<const int32_t> bytes_;
  std::span<const int32_t> joined_;
  std::span<const uint64_t> slots_;
};

}  // namespace plait::text::subwords
