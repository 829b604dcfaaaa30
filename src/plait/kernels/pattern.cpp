#include "plait/kernels/pattern.h"

#include <algorithm>
#include <atomic>
#include <numeric>
#include <utility>
#include <vector>

#include "plait/core/threads.h"

namespace plait::kernels {
namespace {

// A new host tensor of one axis, with its memory at hand.
template <class T>
struct List {
  explicit List(int64_t size)
      : tensor(Tensor::empty({{size}, dtype_of<T>})), data(tensor.mutable_data<T>()) {}
  T& operator[](int64_t index) const { return data[index]; }
  Tensor first(int64_t size) const { return tensor.view({size}, {1}); }

  Tensor tensor;
  T* data;
};

std::span<const int64_t> numbers(const Tensor& list) {
  return {list.data<int64_t>(), static_cast<size_t>(list.size())};
}

PatternPtr make_pattern(int64_t width, Tensor offsets, Tensor indices) {
  return std::make_shared<Pattern>(width, std::move(offsets), std::move(indices));
}

// The numbers below `count`, in the stable order of their keys, which lie below `range`.
template <class Key>
List<int64_t> sorted_by(const Key* keys, int64_t count, int64_t range) {
  List<int64_t> order(count);
  if (range > 16 * count) {
    std::iota(order.data, order.data + count, 0);
    std::stable_sort(order.data, order.data + count, [&](int64_t a, int64_t b) { return keys[a] < keys[b]; });
    return order;
  }
  std::vector<int64_t> next(range + 1);
  for (int64_t i = 0; i < count; ++i) ++next[keys[i] + 1];
  std::partial_sum(next.begin(), next.end(), next.begin());
  for (int64_t i = 0; i < count; ++i) order[next[keys[i]]++] = i;
  return order;
}

// Lines count too, so that many empty ones do not fall to one thread.
int64_t range_count(const Pattern& pattern, int64_t grain) {
  return divide_up(pattern.size() + pattern.lines(), grain);
}

int64_t range_start(const Pattern& pattern, int64_t grain, int64_t range) {
  int64_t low = 0;
  for (int64_t high = pattern.lines(); low < high;) {
    const int64_t middle = (low + high) / 2;
    if (pattern.start(middle) + middle < range * grain) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

}  // namespace

Pattern::Pattern(int64_t width, Tensor offsets, Tensor indices)
    : width_(width),
      offsets_(std::move(offsets)),
      indices_(std::move(indices)),
      starts_(offsets_.data<int64_t>()),
      entries_(indices_.data<int32_t>()) {
  static std::atomic<uint64_t> made = 0;
  id_ = ++made;
}

const Pattern::Columns& Pattern::columns() const {
  std::call_once(columns_made_, [&] {
    const List<int64_t> order = sorted_by(entries_, size(), width_);
    const Tensor line_list = entry_lines(*this);
    const auto* line_of = line_list.data<int64_t>();
    const int64_t most = std::min(size(), width_);
    const List<int64_t> used(most);
    const List<int64_t> offsets(most + 1);
    const List<int32_t> indices(size());
    int64_t count = 0;
    for (int64_t i = 0, end = size(); i < end; ++i) {
      if (count == 0 || used[count - 1] != entries_[order[i]]) {
        offsets[count] = i;
        used[count++] = entries_[order[i]];
      }
      indices[i] = static_cast<int32_t>(line_of[order[i]]);
    }
    offsets[count] = size();
    columns_ = {used.first(count), make_pattern(lines(), offsets.first(count + 1), indices.tensor),
                order.tensor};
  });
  return columns_;
}

PatternPtr Pattern::transposed() const {
  if (PatternPtr origin = origin_.lock()) return origin;
  std::call_once(transposed_made_, [&] {
    const PatternPtr spread = with_lines_at(*columns().pattern, columns().used, width_);
    auto made = std::make_shared<Pattern>(lines(), spread->offsets(), spread->indices());
    made->origin_ = weak_from_this();
    transposed_ = std::move(made);
  });
  return transposed_;
}

const Pattern::Uploaded& Pattern::uploaded() const {
  std::call_once(uploaded_made_,
                 [&] { uploaded_ = {offsets_.compact_on(Device::cuda), indices_.compact_on(Device::cuda)}; });
  return uploaded_;
}

void parallel_lines(const Pattern& pattern, int64_t grain, FunctionRef<void(int64_t, int64_t)> body) {
  parallel_for(range_count(pattern, grain), [&](int64_t range) {
    body(range_start(pattern, grain, range), range_start(pattern, grain, range + 1));
  });
}

Mapped pattern_at(std::span<const int64_t> rows, std::span<const int64_t> columns, int64_t lines,
                  int64_t width) {
  const int64_t count = std::ssize(rows);
  const List<int64_t> order = sorted_by(rows.data(), count, lines);
  const List<int64_t> offsets(lines + 1);
  const List<int32_t> indices(count);
  const List<int64_t> entry_of(count);
  int64_t size = 0;
  int64_t* next = order.data;
  for (int64_t line = 0; line < lines; ++line) {
    offsets[line] = size;
    int64_t* end = std::find_if(next, order.data + count, [&](int64_t i) { return rows[i] != line; });
    std::sort(next, end, [&](int64_t a, int64_t b) { return columns[a] < columns[b]; });
    for (; next != end; ++next) {
      if (size == offsets[line] || indices[size - 1] != columns[*next])
        indices[size++] = static_cast<int32_t>(columns[*next]);
      entry_of[*next] = size - 1;
    }
  }
  offsets[lines] = size;
  return {make_pattern(width, offsets.tensor, indices.first(size)), entry_of.tensor};
}

PatternPtr pattern_where(const Tensor& mask) {
  const int64_t lines = mask.shape(0);
  const int64_t width = mask.shape(1);
  const bool* kept = mask.data<bool>();
  const List<int64_t> offsets(lines + 1);
  const List<int32_t> indices(std::count(kept, kept + mask.size(), true));
  int64_t size = offsets[0] = 0;
  for (int64_t line = 0; line < lines; ++line) {
    for (int32_t index = 0; index < width; ++index) {
      if (*kept++) indices[size++] = index;
    }
    offsets[line + 1] = size;
  }
  return make_pattern(width, offsets.tensor, indices.tensor);
}

PatternPtr one_line(const Tensor& indices, int64_t width) {
  return make_pattern(width, asarray({int64_t{0}, indices.size()}), asarray(indices.to_vector<int32_t>()));
}

PatternPtr full_lines(const Pattern& listed, int64_t width) {
  const List<int64_t> offsets(listed.size() + 1);
  const List<int32_t> indices(element_count({listed.size(), width}));
  for (int64_t line = 0; line <= listed.size(); ++line) offsets[line] = line * width;
  for (int64_t line = 0; line < listed.size(); ++line)
    std::iota(indices.data + offsets[line], indices.data + offsets[line + 1], 0);
  return with_lines_at({width, offsets.tensor, indices.tensor}, entry_places(listed), listed.width());
}

Mapped without_empty_lines(const Pattern& pattern) {
  const int64_t most = std::min(pattern.lines(), pattern.size());
  const List<int64_t> kept(most);
  const List<int64_t> offsets(most + 1);
  int64_t count = offsets[0] = 0;
  for (int64_t line = 0, lines = pattern.lines(); line < lines; ++line) {
    if (pattern.line(line).empty()) continue;
    kept[count++] = line;
    offsets[count] = pattern.start(line + 1);
  }
  return {make_pattern(pattern.width(), offsets.first(count + 1), pattern.indices()), kept.first(count)};
}

PatternPtr with_lines_at(const Pattern& pattern, const Tensor& places, int64_t lines) {
  const List<int64_t> offsets(lines + 1);
  int64_t filled = 0;
  int64_t line = 0;
  for (const int64_t place : numbers(places)) {
    for (; filled <= place; ++filled) offsets[filled] = pattern.start(line);
    ++line;
  }
  std::fill(offsets.data + filled, offsets.data + lines + 1, pattern.size());
  return make_pattern(pattern.width(), offsets.tensor, pattern.indices());
}

PatternPtr with_indices_from(const Pattern& pattern, const Tensor& names, int64_t width) {
  const List<int32_t> indices(pattern.size());
  const auto* old = pattern.indices().data<int32_t>();
  std::transform(old, old + pattern.size(), indices.data,
                 [name = numbers(names)](int32_t index) { return static_cast<int32_t>(name[index]); });
  return make_pattern(width, pattern.offsets(), indices.tensor);
}

Tensor entry_lines(const Pattern& pattern) {
  const List<int64_t> result(pattern.size());
  for (int64_t line = 0, lines = pattern.lines(); line < lines; ++line)
    std::fill(result.data + pattern.start(line), result.data + pattern.start(line + 1), line);
  return result.tensor;
}

Tensor entry_places(const Pattern& pattern) {
  const List<int64_t> result(pattern.size());
  int64_t* next = result.data;
  for (int64_t line = 0, lines = pattern.lines(); line < lines; ++line) {
    for (const int32_t index : pattern.line(line)) *next++ = line * pattern.width() + index;
  }
  return result.tensor;
}

Union pattern_union(const Pattern& a, const Pattern& b) {
  const int64_t most = a.size() + b.size();
  const List<int64_t> offsets(a.lines() + 1);
  const List<int32_t> indices(most);
  const List<int64_t> from_a(most);
  const List<int64_t> from_b(most);
  const auto* in_a = a.indices().data<int32_t>();
  const auto* in_b = b.indices().data<int32_t>();
  int64_t size = offsets[0] = 0;
  for (int64_t line = 0, lines = a.lines(), i = 0, j = 0; line < lines; ++line) {
    for (const int64_t a_end = a.start(line + 1), b_end = b.start(line + 1); i < a_end || j < b_end; ++size) {
      const int64_t left = i < a_end ? in_a[i] : a.width();
      const int64_t right = j < b_end ? in_b[j] : a.width();
      indices[size] = static_cast<int32_t>(std::min(left, right));
      from_a[size] = left <= right ? i++ : -1;
      from_b[size] = right <= left ? j++ : -1;
    }
    offsets[line + 1] = size;
  }
  return {make_pattern(a.width(), offsets.tensor, indices.first(size)), from_a.first(size),
          from_b.first(size)};
}

int64_t product_grain(const Pattern& a, const Pattern& b) {
  const int64_t work_per_entry = 1 + b.size() / std::max<int64_t>(b.lines(), 1);
  const int64_t worth_a_thread = 1 + (kElementsPerChunk / 2 + b.width() / 4) / work_per_entry;
  return std::max(worth_a_thread, divide_up(a.size() + a.lines(), int64_t{8} * available_threads()));
}

}  // namespace plait::kernels
