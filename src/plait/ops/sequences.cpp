#include "plait/ops/sequences.h"

#include <algorithm>
#include <functional>
#include <utility>
#include <vector>

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/kernels/rows.h"
#include "plait/ops/attribute.h"
#include "plait/ops/rows.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// Integers that follow from a layout. The layout is an input, so a recording serves other lengths too.
class FromLayout final : public Operation {
 public:
  using Fill = std::function<void(const Layout& layout, int64_t* result)>;
  FromLayout(std::string_view name, const Shape& shape, Fill fill)
      : name_(name), shape_(shape), fill_(std::move(fill)) {}

  std::string_view name() const override { return name_; }
  const Shape& shape() const { return shape_; }
  Specs infer(Inputs /*inputs*/) const override { return {{shape_, DType::int64}}; }
  void run(Inputs inputs, Results results) const override {
    fill_(Layout::from_offsets(inputs[0]), results[0].mutable_data<int64_t>());
  }

 private:
  std::string_view name_;
  Shape shape_;
  Fill fill_;
};

// From values and offsets, to the rows whose indices follow from the layout.
class PickRows final : public Operation {
 public:
  PickRows(std::string_view name, FromLayout indices, Attributes attributes = {})
      : name_(name), indices_(std::move(indices)), attributes_(std::move(attributes)) {}

  std::string_view name() const override { return name_; }
  Attributes attributes() const override { return attributes_; }
  Specs infer(Inputs inputs) const override {
    return {inputs[0].spec().with(indices_.shape() + inputs[0].shape().without(0))};
  }
  void run(Inputs inputs, Results results) const override {
    if (results[0].size() == 0) return;
    Tensor indices = Tensor::empty({indices_.shape().with(0, results[0].shape(0)), DType::int64});
    indices_.run(inputs.subspan(1), {&indices, 1});
    kernels::take_rows(inputs[0], indices, results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    const int64_t count = element_count(indices_.shape());
    backward.add(0,
                 {Term::Form::rows, reshape(backward.gradients[0], backward.inputs[0].shape().with(0, count)),
                  reshape(dispatch_one(indices_, {backward.inputs[1]}), {count})});
    return {};
  }
  Tensors batch(const Lanes& lanes) const override {
    if (lanes.batched[1]) return {};
    const Tensor picked = dispatch_one(*this, {moveaxis(lanes.inputs[0], 0, 1), lanes.inputs[1]});
    return {moveaxis(picked, indices_.shape().size(), 0)};
  }

 private:
  std::string_view name_;
  FromLayout indices_;
  Attributes attributes_;
};

// From the offsets of some sequences, and positions with their own offsets, to the rows that those name.
class RowsWithin final : public Operation {
 public:
  std::string_view name() const override { return "rows_within"; }
  Specs infer(Inputs inputs) const override { return {inputs[1].spec()}; }
  void run(Inputs inputs, Results results) const override {
    const Layout source = Layout::from_offsets(inputs[0]);
    const Layout wanted = Layout::from_offsets(inputs[2]);
    const Tensor places = inputs[1].compact();
    auto* rows = results[0].mutable_data<int64_t>();
    for (int64_t sequence = 0; sequence < wanted.sequences(); ++sequence) {
      for (int64_t row = wanted.start(sequence); row < wanted.start(sequence + 1); ++row) {
        const int64_t place = places.data<int64_t>()[row];
        if (place < 0 || place >= source.length(sequence))
          fail<IndexError>("take_within: sequence {} has no position {}", sequence, place);
        rows[row] = source.start(sequence) + place;
      }
    }
  }
};

// Takes the values, and then the inputs of RowsWithin.
class TakeWithin final : public Operation {
 public:
  std::string_view name() const override { return "take_within"; }
  Specs infer(Inputs inputs) const override {
    return {inputs[0].spec().with(inputs[0].shape().with(0, inputs[2].shape(0)))};
  }
  void run(Inputs inputs, Results results) const override {
    Tensor rows = Tensor::empty({{results[0].shape(0)}, DType::int64});
    RowsWithin().run(inputs.subspan(1), {&rows, 1});
    if (results[0].size() > 0) kernels::take_rows(inputs[0], rows, results[0]);
  }
  Tensors gradient(const Backward& backward) const override {
    backward.add(0,
                 {Term::Form::rows, backward.gradients[0],
                  dispatch_one(RowsWithin(), {backward.inputs[1], backward.inputs[2], backward.inputs[3]})});
    return {};
  }
};

// `value(layout, sequence)` for each sequence.
template <class Value>
FromLayout for_each_sequence(std::string_view name, const Layout& layout, Value value) {
  return {name, {layout.sequences()}, [value](const Layout& actual, int64_t* result) {
            for (int64_t sequence = 0; sequence < actual.sequences(); ++sequence)
              result[sequence] = value(actual, sequence);
          }};
}

struct Token {
  int64_t sequence, position;
  int64_t start, length;  // of the sequence
};

// `value(token, i)` for each token, and for each `i` below the size of `each`, which is one token's shape.
template <class Value>
FromLayout for_each_token(std::string_view name, const Layout& layout, const Shape& each, Value value) {
  const auto fill = [value, count = element_count(each)](const Layout& actual, int64_t* result) {
    for (int64_t sequence = 0; sequence < actual.sequences(); ++sequence) {
      for (Token token{sequence, 0, actual.start(sequence), actual.length(sequence)};
           token.position < token.length; ++token.position) {
        for (int64_t i = 0; i < count; ++i) *result++ = value(token, i);
      }
    }
  };
  return {name, Shape{layout.rows()} + each, fill};
}

// What the indices of a PickRows are called.
constexpr std::string_view kIndices = "row_indices";

Tensor pick_rows(std::string_view name, const Ragged& x, FromLayout indices, Attributes attributes = {}) {
  return dispatch_one(PickRows(name, std::move(indices), std::move(attributes)),
                      {x.values(), x.layout().offsets()});
}

FromLayout sequence_of_each_token(const Layout& layout) {
  return for_each_token("sequence_ids", layout, {},
                        [](const Token& token, int64_t /*i*/) { return token.sequence; });
}

Ragged rows_near(std::string_view name, const Ragged& x, int64_t first, const Shape& window) {
  // Further away than this, every row is outside anyway.
  constexpr int64_t kFar = int64_t{1} << 52;
  first = std::clamp(first, -kFar, kFar);
  const auto row_of = [first](const Token& token, int64_t i) {
    const int64_t position = token.position + first + i;
    return position >= 0 && position < token.length ? token.start + position : kNoRow;
  };
  Attributes attributes = {attribute("first", first)};
  if (!window.empty()) attributes.push_back(attribute("size", window[0]));
  return x.with(
      pick_rows(name, x, for_each_token(kIndices, x.layout(), window, row_of), std::move(attributes)));
}

// Where each token lies among the rows of a padded batch.
Tensor padded_rows(const Layout& layout, int64_t steps) {
  const auto row_of = [steps](const Token& token, int64_t /*i*/) {
    if (token.length > steps)
      fail("from_padded: sequence {} has the length {}, but only {} steps", token.sequence, token.length,
           steps);
    return token.sequence * steps + token.position;
  };
  return dispatch_one(for_each_token("padded_rows", layout, {}, row_of), {layout.offsets()});
}

}  // namespace

Tensor first_rows(const Ragged& x) {
  return pick_rows("first_rows", x,
                   for_each_sequence(kIndices, x.layout(), [](const Layout& layout, int64_t sequence) {
                     return layout.length(sequence) == 0 ? kNoRow : layout.start(sequence);
                   }));
}

Tensor last_rows(const Ragged& x) {
  return pick_rows("last_rows", x,
                   for_each_sequence(kIndices, x.layout(), [](const Layout& layout, int64_t sequence) {
                     return layout.length(sequence) == 0 ? kNoRow : layout.start(sequence + 1) - 1;
                   }));
}

Ragged repeat_rows(const Tensor& rows, const Layout& layout) {
  if (rows.rank() == 0 || rows.shape(0) != layout.sequences()) {
    fail("repeat_rows: expected a row for each of {} sequences, got the shape {}", layout.sequences(),
         to_string(rows.shape()));
  }
  return {dispatch_one(PickRows("repeat_rows", sequence_of_each_token(layout)), {rows, layout.offsets()}),
          layout};
}

Ragged take_within(const Ragged& x, const Ragged& places) {
  require_spec("take_within", "the positions", places.values(), {{places.layout().rows()}, DType::int64});
  if (places.layout().sequences() != x.layout().sequences()) {
    fail("take_within: expected positions for each of {} sequences, got {}", x.layout().sequences(),
         places.layout().sequences());
  }
  return places.with(dispatch_one(
      TakeWithin(), {x.values(), x.layout().offsets(), places.values(), places.layout().offsets()}));
}

Tensor sequence_ids(const Layout& layout) {
  return dispatch_one(sequence_of_each_token(layout), {layout.offsets()});
}

Tensor positions(const Layout& layout) {
  const auto position = [](const Token& token, int64_t /*i*/) { return token.position; };
  return dispatch_one(for_each_token("positions", layout, {}, position), {layout.offsets()});
}

Tensor lengths(const Layout& layout) {
  const auto length = [](const Layout& actual, int64_t sequence) { return actual.length(sequence); };
  return dispatch_one(for_each_sequence("lengths", layout, length), {layout.offsets()});
}

Ragged shift_rows(const Ragged& x, int64_t offset) { return rows_near("shift_rows", x, offset, {}); }

Ragged window_rows(const Ragged& x, int64_t first, int64_t size) {
  if (size < 0) fail("window_rows: expected a size of at least 0, got {}", size);
  return rows_near("window_rows", x, first, {size});
}

Ragged reverse_rows(const Ragged& x) {
  const auto mirrored = [](const Token& token, int64_t /*i*/) {
    return token.start + token.length - 1 - token.position;
  };
  return x.with(pick_rows("reverse_rows", x, for_each_token(kIndices, x.layout(), {}, mirrored)));
}

Tensor to_padded(const Ragged& x) {
  const Shape grid{x.layout().sequences(), x.layout().longest()};
  return reshape(spread_rows(x.values(), padded_rows(x.layout(), grid[1]), element_count(grid)),
                 grid + x.values().shape().without(0));
}

Ragged from_padded(const Tensor& padded, const Layout& layout) {
  if (padded.rank() < 2 || padded.shape(0) != layout.sequences() ||
      padded.shape(0) * padded.shape(1) < layout.rows()) {
    fail("from_padded: expected {} sequences of at least {} steps, got the shape {}", layout.sequences(),
         layout.longest(), to_string(padded.shape()));
  }
  const int64_t steps = padded.shape(1);
  const Tensor table = reshape(padded, padded.shape().without(0).with(0, layout.sequences() * steps));
  return {take_rows(table, padded_rows(layout, steps)), layout};
}

Ragged from_padded(const Tensor& padded, const Tensor& mask) {
  if (padded.rank() < 2)
    fail("from_padded: expected (sequences, steps, ...), got {}", to_string(padded.shape()));
  require_spec("from_padded", "the mask", mask, {padded.shape().sub(0, 2), DType::boolean, mask.device()});
  const std::vector<bool> real = mask.to_vector<bool>();
  std::vector<int64_t> lengths;
  for (int64_t sequence = 0; sequence < mask.shape(0); ++sequence) {
    const auto begin = real.begin() + sequence * mask.shape(1);
    const auto end = begin + mask.shape(1);
    const auto padding = std::find(begin, end, false);
    if (std::find(padding, end, true) != end) {
      fail("from_padded: the mask of sequence {} has a gap at step {}; padding may only come last", sequence,
           padding - begin);
    }
    lengths.push_back(padding - begin);
  }
  return from_padded(padded, Layout(lengths));
}

}  // namespace plait
