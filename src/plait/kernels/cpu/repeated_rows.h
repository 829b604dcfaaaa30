#pragma once

#include <algorithm>
#include <optional>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "plait/core/threads.h"
#include "plait/kernels/cpu/gemm.h"

namespace plait::kernels {

// A matrix as its distinct rows. Embedded text has few: a thousand tokens of ATIS hold under 200 words. A
// product then needs to meet each of them only once.
template <class T>
class RepeatedRows {
 public:
  // Nothing if too few rows repeat for that to pay. The rows must be contiguous.
  static std::optional<RepeatedRows> find(const Matrix<T>& x) {
    constexpr int64_t kLeastWidth = 32;
    // After dropout no rows are equal, which this many are enough to show.
    constexpr int64_t kTrialRows = 48;
    if (x.columns < kLeastWidth) return std::nullopt;
    RepeatedRows found(x.columns);
    std::unordered_map<std::string_view, int64_t> places;
    for (int64_t row = 0; row < x.rows; ++row) {
      if (row == kTrialRows && std::ssize(places) == row) return std::nullopt;
      const std::string_view bytes(reinterpret_cast<const char*>(x.data + row * x.row_stride),
                                   x.columns * sizeof(T));
      found.places_.push_back(places.try_emplace(bytes, std::ssize(places)).first->second);
    }
    found.count_ = std::ssize(places);
    if (5 * found.count_ >= 4 * x.rows) return std::nullopt;
    found.values_ = Buffer<T>(found.count_ * x.columns);
    for (const auto& [bytes, place] : places) {
      std::copy_n(reinterpret_cast<const T*>(bytes.data()), x.columns, &found.values_[place * x.columns]);
    }
    return found;
  }

  Matrix<T> distinct() const { return {values_.data(), count_, width_, width_}; }
  // Places are given out in the order of the rows.
  int64_t place_of(int64_t row) const { return places_[row]; }

  // Adds up the rows of `b` that have the same place. `sums` is in C order.
  void add_up(const Matrix<T>& b, T* sums) const {
    const auto add_columns = [&](int64_t first, int64_t last) {
      for (int64_t row = 0, begun = 0; row < b.rows; ++row) {
        T* __restrict sum = sums + places_[row] * b.columns;
        const T* __restrict values = b.data + row * b.row_stride;
        if (places_[row] == begun) {
          std::copy(values + first, values + last, sum + first);
          ++begun;
        } else {
          for (int64_t i = first; i < last; ++i) sum[i] += values[i];
        }
      }
    };
    parallel_ranges(b.columns, round_up(b.columns / available_threads() + 1, 16), add_columns);
  }

 private:
  explicit RepeatedRows(int64_t width) : width_(width) {}

  int64_t width_;
  int64_t count_ = 0;
  Buffer<T> values_;
  std::vector<int64_t> places_;  // of each row among the distinct ones
};

}  // namespace plait::kernels
