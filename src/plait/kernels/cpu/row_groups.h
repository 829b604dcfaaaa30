#pragma once

#include <algorithm>
#include <bit>
#include <functional>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "plait/core/threads.h"
#include "plait/kernels/cpu/gemm.h"
#include "plait/kernels/cpu/row_adder.h"

namespace plait::kernels {

// Which rows of a matrix are equal. Embedded text has few distinct ones: a thousand tokens of ATIS hold under
// 200 words. A product then needs to meet each of them only once.
class RowGroups {
 public:
  // Both give nothing if too few rows repeat for that to pay.
  static std::optional<RowGroups> by_key(std::span<const int64_t> keys) {
    return find(std::ssize(keys), std::ssize(keys), [&](int64_t row) { return keys[row]; });
  }
  // The rows must be contiguous.
  template <class T>
  static std::optional<RowGroups> by_value(const Matrix<T>& x) {
    constexpr int64_t kLeastWidth = 32;
    // After dropout no rows are equal, which this many are enough to show.
    constexpr int64_t kTrialRows = 48;
    if (x.columns < kLeastWidth) return std::nullopt;
    return find(x.rows, kTrialRows, [&](int64_t row) {
      return std::string_view(reinterpret_cast<const char*>(x.row(row)), x.columns * sizeof(T));
    });
  }

  int64_t size() const { return std::ssize(firsts_); }
  // Groups are numbered in the order of their first rows.
  int64_t group_of(int64_t row) const { return groups_[row]; }
  int64_t first_of(int64_t group) const { return firsts_[group]; }

  // Writes a row for each group, in C order.
  template <class T>
  Matrix<T> distinct(const Matrix<T>& x, T* rows) const {
    for (int64_t group = 0; group < size(); ++group)
      std::copy_n(x.row(firsts_[group]), x.columns, rows + group * x.columns);
    return {rows, size(), x.columns, x.columns};
  }

  // Writes the sum of each group's rows, in C order.
  template <class T>
  Matrix<T> add_up(const Matrix<T>& x, T* sums) const {
    const RowAdder<T> add_to;
    const auto add_columns = [&](int64_t first, int64_t last) {
      for (int64_t row = 0; row < x.rows; ++row) {
        T* sum = sums + groups_[row] * x.columns;
        const T* values = x.row(row);
        if (firsts_[groups_[row]] == row) {
          std::copy(values + first, values + last, sum + first);
        } else {
          add_to(sum + first, values + first, last - first);
        }
      }
    };
    parallel_ranges(x.columns, round_up(x.columns / available_threads() + 1, 16), add_columns);
    return {sums, size(), x.columns, x.columns};
  }

 private:
  template <class KeyOf>
  static std::optional<RowGroups> find(int64_t rows, int64_t trial_rows, const KeyOf& key_of) {
    RowGroups found;
    found.groups_.reserve(rows);
    found.firsts_.reserve(rows);
    // Open addressing, since a node for each key would cost more than all else here.
    constexpr int64_t kFree = -1;
    const int bits = std::bit_width(static_cast<uint64_t>(2 * rows + 1));
    std::vector<int64_t> slots(size_t{1} << bits, kFree);
    for (int64_t row = 0; row < rows; ++row) {
      if (row == trial_rows && found.size() == row) return std::nullopt;
      const auto key = key_of(row);
      size_t slot = (std::hash<decltype(key_of(0))>()(key) * 0x9E37'79B9'7F4A'7C15) >> (64 - bits);
      while (slots[slot] != kFree && key_of(found.firsts_[slots[slot]]) != key)
        slot = (slot + 1) % slots.size();
      if (slots[slot] == kFree) {
        slots[slot] = found.size();
        found.firsts_.push_back(row);
      }
      found.groups_.push_back(slots[slot]);
    }
    if (16 * found.size() >= 15 * rows) return std::nullopt;
    return found;
  }

  std::vector<int64_t> groups_;
  std::vector<int64_t> firsts_;
};

}  // namespace plait::kernels
