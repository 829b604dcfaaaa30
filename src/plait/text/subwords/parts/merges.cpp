#include "plait/text/subwords/parts/merges.h"

#include <algorithm>
#include <bit>
#include <functional>

#include "plait/core/format.h"
#include "plait/text/subwords/parts/limits.h"

namespace plait::text::subwords {
namespace {

// A slot holds the left id, the right id and the rank, in so many bits each.
constexpr int kBits = 20;
static_assert(kMaxPieces < 1 << kBits && kMaxMerges < 1 << kBits);
constexpr uint64_t kEmpty = ~uint64_t{0};
constexpr uint32_t kNoRank = (1 << kBits) - 1;
// Chance stays far below this in a table that is half empty.
constexpr size_t kMostProbes = 256;
// Up to here, searching a word for its best pair is quicker than a queue.
constexpr size_t kLongestSearched = 48;

uint64_t pair_of(int32_t left, int32_t right) { return uint64_t(left) << kBits | uint64_t(right); }

// The slot that holds the pair, or else the empty one where it belongs, or else the size.
size_t find_slot(std::span<const uint64_t> slots, uint64_t pair) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const size_t home = pair * kGoldenRatio >> (64 - std::countr_zero(slots.size()));
  for (size_t probe = 0; probe < kMostProbes; ++probe) {
    const size_t slot = (home + probe) & (slots.size() - 1);
    if (slots[slot] >> kBits == pair || slots[slot] == kEmpty) return slot;
  }
  return slots.size();
}

uint64_t priority(uint32_t rank, uint32_t at) { return uint64_t{rank} << 32 | at; }

}  // namespace

Merges::Tables::Tables(const std::array<int32_t, 256>& ids_of_bytes, std::span<const Rule> by_rank,
                       std::string_view file)
    : bytes(ids_of_bytes), slots(std::bit_ceil(2 * by_rank.size() + 2), kEmpty) {
  for (const Rule& rule : by_rank) {
    const uint64_t pair = pair_of(rule.left, rule.right);
    const size_t slot = find_slot(slots, pair);
    if (slot == slots.size()) fail<FileError>("{}: too many merges have the same hash", file);
    slots[slot] = pair << kBits | joined.size();
    joined.push_back(rule.joined);
  }
}

void Merges::Tables::store(SectionWriter& stored) const {
  stored.array(bytes);
  stored.array(joined);
  stored.array(slots);
}

Merges::Merges(SectionReader& stored, int32_t pieces)
    : bytes_(stored.array<int32_t>()), joined_(stored.array<int32_t>()), slots_(stored.array<uint64_t>()) {
  const auto is_id = [&](int32_t id) { return id >= 0 && id < pieces; };
  const auto is_slot = [&](uint64_t slot) { return (slot == kEmpty) | ((slot & kNoRank) < joined_.size()); };
  stored.require(bytes_.size() == 256 && std::ranges::all_of(bytes_, is_id), "the table of bytes");
  stored.require(std::ranges::all_of(joined_, is_id) && slots_.size() > 1 &&
                     std::has_single_bit(slots_.size()) && std::ranges::all_of(slots_, is_slot),
                 "the table of merges");
}

inline uint32_t Merges::rank_of(int32_t left, int32_t right) const {
  const size_t slot = find_slot(slots_, pair_of(left, right));
  return slot == slots_.size() ? kNoRank : slots_[slot] & kNoRank;
}

void Merges::join(std::span<Symbol> symbols, uint32_t at) const {
  Symbol& left = symbols[at];
  Symbol& right = symbols[left.end];
  left = {joined_[left.rank], right.end, left.previous, kNoRank};
  right.rank = kNoRank;
  if (left.end < symbols.size()) {
    symbols[left.end].previous = at;
    left.rank = rank_of(left.id, symbols[left.end].id);
  }
  if (at > 0) symbols[left.previous].rank = rank_of(symbols[left.previous].id, left.id);
}

void Merges::join_by_search(std::span<Symbol> symbols) const {
  while (true) {
    uint64_t best = kEmpty;
    for (uint32_t at = 0; at < symbols.size(); ++at) best = std::min(best, priority(symbols[at].rank, at));
    if (best >> 32 == kNoRank) return;
    join(symbols, static_cast<uint32_t>(best));
  }
}

void Merges::join_by_queue(std::span<Symbol> symbols, std::pmr::vector<uint64_t>& queue) const {
  const auto offer = [&](uint32_t at) {
    if (symbols[at].rank == kNoRank) return;
    queue.push_back(priority(symbols[at].rank, at));
    std::ranges::push_heap(queue, std::greater());
  };
  for (uint32_t at = 0; at < symbols.size(); ++at) offer(at);
  while (!queue.empty()) {
    std::ranges::pop_heap(queue, std::greater());
    const uint64_t best = queue.back();
    queue.pop_back();
    const auto at = static_cast<uint32_t>(best);
    if (best >> 32 != symbols[at].rank) continue;  // that pair is gone
    join(symbols, at);
    offer(at);
    if (at > 0) offer(symbols[at].previous);
  }
}

std::span<const Merges::Symbol> Merges::apply(std::string_view word, Work& work) const {
  if (work.symbols.size() < word.size()) work.symbols.resize(std::max(word.size(), kLongestSearched));
  const std::span<Symbol> symbols(work.symbols.data(), word.size());
  for (uint32_t at = 0; at < word.size(); ++at) {
    symbols[at] = {bytes_[static_cast<uint8_t>(word[at])], at + 1, at - 1, kNoRank};
    if (at > 0) symbols[at - 1].rank = rank_of(symbols[at - 1].id, symbols[at].id);
  }
  if (word.size() <= kLongestSearched) {
    join_by_search(symbols);
  } else {
    join_by_queue(symbols, work.queue);
  }
  return symbols;
}

}  // namespace plait::text::subwords
