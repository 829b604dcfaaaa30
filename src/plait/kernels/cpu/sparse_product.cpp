#include "plait/kernels/cpu/sparse_product.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>
#include <vector>

#include "plait/core/memory.h"
#include "plait/core/threads.h"
#include "plait/kernels/sparse_lines.h"

// Gustavson's method: each line of the product adds up in a dense one. A bit for each index keeps the result
// in order at no cost, and a second level of bits says which words of the first to read.
namespace plait::kernels {
namespace {

// The next entries of a product. Without `kValues` it has indices alone.
template <class T, bool kValues>
struct Entries {
  int32_t* index;
  T* value;

  void add(int32_t at, T* sums) {
    *index++ = at;
    if constexpr (kValues) *value++ = std::exchange(sums[at], T{0});
  }
};

// Some consecutive lines of a product.
template <class T, bool kValues>
class ProductPart {
 public:
  ProductPart() = default;
  // The length of each line goes to `lengths`.
  ProductPart(Lines<T> a, Lines<T> b, int64_t width, int64_t first, int64_t last, int64_t* lengths)
      : first_(first) {
    const int64_t words = divide_up(width, 64);
    const int64_t groups = divide_up(words, 64);
    const Buffer<uint64_t> bits(words + groups);
    const Buffer<T> sums(kValues ? width : 0);
    std::fill_n(bits.data(), words + groups, 0);
    std::fill_n(sums.data(), kValues ? width : 0, T{0});
    const Dense dense{bits.data(), bits.data() + words, groups, sums.data()};
    for (int64_t line = first; line < last; ++line) {
      const int64_t most = groups > kGroupsPerTerm ? terms_of(a, b, line) : width;
      reserve(size_ + most);
      const Out out{&indices_[size_], kValues ? &values_[size_] : nullptr};
      const bool sorts = a.length(line) == 1 || groups > kGroupsPerTerm * most;
      const Out end = sorts ? by_sorting(a, b, line, dense, out) : by_bits(a, b, line, dense, out);
      lengths[line] = end.index - out.index;
      size_ += end.index - out.index;
    }
  }

  void copy_to(const int64_t* offsets, int32_t* indices, T* values) const {
    std::copy_n(indices_.data(), size_, indices + offsets[first_]);
    if constexpr (kValues) std::copy_n(values_.data(), size_, values + offsets[first_]);
  }

 private:
  using Out = Entries<T, kValues>;
  // All is zero between lines.
  struct Dense {
    uint64_t *bits, *used_words;
    int64_t groups;
    T* sums;
  };

  // With more words than this in the second level, sorting the terms is quicker than reading it.
  static constexpr int64_t kGroupsPerTerm = 16;

  static int64_t terms_of(Lines<T> a, Lines<T> b, int64_t line) {
    int64_t terms = 0;
    for (int64_t i = a.starts[line]; i < a.starts[line + 1]; ++i) terms += b.length(a.indices[i]);
    return terms;
  }

  template <class Mark>
  static void add_terms(Lines<T> a, Lines<T> b, int64_t line, T* sums, const Mark& mark) {
    for (int64_t i = a.starts[line], last = a.starts[line + 1]; i < last; ++i) {
      const int32_t inner = a.indices[i];
      const T weight = kValues ? a.values[i] : 0;
      for (int64_t j = b.starts[inner], end = b.starts[inner + 1]; j < end; ++j) {
        const int32_t index = b.indices[j];
        if constexpr (kValues) sums[index] += weight * b.values[j];
        mark(index);
      }
    }
  }

  static Out by_bits(Lines<T> a, Lines<T> b, int64_t line, Dense dense, Out out) {
    add_terms(a, b, line, dense.sums, [&](uint32_t index) {
      dense.bits[index >> 6] |= uint64_t{1} << (index & 63);
      dense.used_words[index >> 12] |= uint64_t{1} << (index >> 6 & 63);
    });
    for (int32_t group = 0; group < dense.groups; ++group) {
      for (uint64_t used = std::exchange(dense.used_words[group], 0); used != 0; used &= used - 1) {
        const int32_t word = group * 64 + std::countr_zero(used);
        for (uint64_t set = std::exchange(dense.bits[word], 0); set != 0; set &= set - 1)
          out.add(word * 64 + std::countr_zero(set), dense.sums);
      }
    }
    return out;
  }

  static Out by_sorting(Lines<T> a, Lines<T> b, int64_t line, Dense dense, Out out) {
    int32_t* end = out.index;
    add_terms(a, b, line, dense.sums, [&](int32_t index) { *end++ = index; });
    if (a.length(line) > 1) {
      std::sort(out.index, end);
      end = std::unique(out.index, end);
    }
    while (out.index != end) out.add(*out.index, dense.sums);
    return out;
  }

  void reserve(int64_t needed) {
    if (needed < capacity_) return;
    capacity_ = std::max(3 * needed, kElementsPerChunk);
    const auto grow = [&]<class Item>(Buffer<Item>& items) {
      Buffer<Item> larger(capacity_);
      std::copy_n(items.data(), size_, larger.data());
      items = std::move(larger);
    };
    grow(indices_);
    if constexpr (kValues) grow(values_);
  }

  int64_t first_ = 0, size_ = 0, capacity_ = 0;
  Buffer<int32_t> indices_;
  Buffer<T> values_;
};

template <class T, bool kValues>
Product product_of(const Pattern& a, const T* a_values, const Pattern& b, const T* b_values) {
  const auto lines_of = [](const Pattern& pattern, const T* values) {
    return Lines<T>{pattern.offsets().data<int64_t>(), pattern.indices().data<int32_t>(), values};
  };
  const Tensor offsets = Tensor::empty({{a.lines() + 1}, DType::int64});
  auto* starts = offsets.mutable_data<int64_t>();
  const int64_t grain = product_grain(a, b);
  std::vector<ProductPart<T, kValues>> parts(divide_up(a.size() + a.lines(), grain));
  parallel_lines(a, grain, [&](int64_t first, int64_t last) {
    if (first == last) return;
    // Each range starts within a grain of its own.
    parts[(a.start(first) + first) / grain] = ProductPart<T, kValues>(
        lines_of(a, a_values), lines_of(b, b_values), b.width(), first, last, starts + 1);
  });
  starts[0] = 0;
  std::partial_sum(starts, starts + a.lines() + 1, starts);
  const Tensor indices = Tensor::empty({{starts[a.lines()]}, DType::int32});
  const Tensor values = kValues ? Tensor::empty({indices.shape(), dtype_of<T>}) : Tensor();
  auto* all_indices = indices.mutable_data<int32_t>();
  T* all_values = kValues ? values.mutable_data<T>() : nullptr;
  parallel_for(std::ssize(parts),
               [&](int64_t part) { parts[part].copy_to(starts, all_indices, all_values); });
  return {std::make_shared<Pattern>(b.width(), offsets, indices), values};
}

}  // namespace

PatternPtr pattern_product(const Pattern& a, const Pattern& b) {
  return product_of<float, false>(a, nullptr, b, nullptr).pattern;
}

Product product_with_values(const Compressed& a, const Compressed& b) {
  return visit_floating(a.values.dtype(), [&]<class T>() {
    return product_of<T, true>(a.pattern, a.values.data<T>(), b.pattern, b.values.data<T>());
  });
}

}  // namespace plait::kernels
