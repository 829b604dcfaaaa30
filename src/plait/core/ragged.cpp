#include "plait/core/ragged.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/memory.h"

namespace plait {

Layout::Layout(std::span<const int64_t> lengths)
    : tensor_(Tensor::empty({{std::ssize(lengths) + 1}, DType::int64})) {
  auto* offsets = tensor_.mutable_data<int64_t>();
  offsets[0] = 0;
  for (size_t i = 0; i < lengths.size(); ++i) {
    if (lengths[i] < 0 || __builtin_add_overflow(offsets[i], lengths[i], &offsets[i + 1])) {
      fail("layout: sequence {} cannot have the length {}", i, lengths[i]);
    }
  }
  starts_ = offsets;
  sequences_ = std::ssize(lengths);
  rows_ = offsets[sequences_];
}

Layout::Layout(Tensor offsets, int64_t rows)
    : tensor_(std::move(offsets)), sequences_(tensor_.size() - 1), rows_(rows) {}

const int64_t* Layout::read_starts() const { return tensor_.data<int64_t>(); }

Layout Layout::from_offsets(const Tensor& offsets) {
  if (offsets.dtype() != DType::int64 || offsets.rank() != 1 || offsets.size() == 0) {
    fail("layout: expected a list of int64 offsets, got {}", to_string(offsets.spec()));
  }
  std::vector<int64_t> values = offsets.to_vector<int64_t>();
  if (values[0] != 0 || !std::ranges::is_sorted(values))
    fail("layout: offsets must start at 0 and never fall");
  for (size_t i = values.size() - 1; i > 0; --i) values[i] -= values[i - 1];
  return Layout(std::span(values).subspan(1));
}

Layout Layout::uniform(int64_t sequences, int64_t length) {
  const Buffer<int64_t> lengths(element_count(Shape{sequences}));
  std::fill_n(lengths.data(), sequences, length);
  return Layout(std::span<const int64_t>(lengths.data(), sequences));
}

int64_t Layout::longest() const {
  int64_t longest = 0;
  for (int64_t sequence = 0; sequence < sequences(); ++sequence)
    longest = std::max(longest, length(sequence));
  return longest;
}

bool operator==(const Layout& a, const Layout& b) {
  if (a.tensor_.identity() == b.tensor_.identity()) return true;
  return std::ranges::equal(std::span(a.read_starts(), a.sequences_ + 1),
                            std::span(b.read_starts(), b.sequences_ + 1));
}

Ragged::Ragged(Tensor values, Layout layout) : values_(std::move(values)), layout_(std::move(layout)) {
  if (values_.rank() == 0 || values_.shape(0) != layout_.rows()) {
    fail("ragged: the lengths add up to {} rows, but the values have the shape {}", layout_.rows(),
         to_string(values_.shape()));
  }
}

}  // namespace plait
