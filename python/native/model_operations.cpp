// The operations that NumPy lacks: losses, fused layers, those on sequences, and random values.

#include "plait/core/format.h"
#include "plait/ops/attention.h"
#include "plait/ops/categorical.h"
#include "plait/ops/crf.h"
#include "plait/ops/elementwise_losses.h"
#include "plait/ops/linear.h"
#include "plait/ops/losses.h"
#include "plait/ops/lstm.h"
#include "plait/ops/normalization.h"
#include "plait/ops/random.h"
#include "plait/ops/rows.h"
#include "plait/ops/segments.h"
#include "plait/ops/sequences.h"
#include "plait/ops/softmax.h"
#include "plait/ops/views.h"
#include "python/native/activation.h"
#include "python/native/arrays.h"
#include "python/native/define.h"

namespace plait::python {

using std::optional;
using Targets = std::variant<Tensor, SparseTargets>;

template <>
struct Convert<Targets> {
  static Hints hints() { return {"plait._types.TensorLike | plait._types.SparseTargets", ""}; }
  static Targets from(const Argument& argument) {
    if (!PyTuple_Check(argument.value.ptr()) ||
        !nb::isinstance(argument.value, imported("plait._types", "SparseTargets"))) {
      return as_tensor(argument);
    }
    const auto [classes, values] = from_python<std::tuple<Ragged, Tensor>>(argument);
    return SparseTargets{classes, values};
  }
};

template <>
struct Convert<Reduction> {
  static Hints hints() { return {"plait._types.Reduction", ""}; }
  static Reduction from(const Argument& argument) {
    const auto name = from_python<std::string>(argument);
    if (name == "none") return Reduction::none;
    if (name == "sum") return Reduction::sum;
    if (name == "mean") return Reduction::mean;
    fail("{}: expected the reduction 'none', 'sum' or 'mean', got '{}'", argument.function, name);
  }
};

template <>
struct Convert<LstmPass> {
  static Hints hints() { return {"plait._types.LstmPass", ""}; }
  static LstmPass from(const Argument& argument) {
    const auto [input, recurrent, bias, backwards, initial_state, peepholes, projection] =
        from_python<std::tuple<Tensor, Tensor, Tensor, bool, double, optional<Tensor>, optional<Tensor>>>(
            argument);
    return {input,
            recurrent,
            bias,
            backwards,
            initial_state,
            peepholes.value_or(Tensor()),
            projection.value_or(Tensor())};
  }
};

template <>
struct Convert<CrfSpan> {
  static Hints hints() { return {"plait._types.CrfSpan", ""}; }
  static CrfSpan from(const Argument& argument) {
    using Tags = std::vector<int64_t>;
    return std::make_from_tuple<CrfSpan>(from_python<std::tuple<int64_t, int64_t, Tags, Tags>>(argument));
  }
};

template <>
struct Convert<CrfPath> {
  static Hints hints() { return {"", "tuple[list[int], float]"}; }
  static nb::object to(const CrfPath& path) { return nb::make_tuple(to_python(path.tags), path.probability); }
};

namespace {

template <bool kLogits>
Tensor loss(const Tensor& x, const Targets& targets, const optional<Tensor>& weights,
            const optional<Tensor>& mask, int axis, Reduction reduction, double label_smoothing) {
  const CrossEntropyOptions options{weights.value_or(Tensor()), mask.value_or(Tensor()), axis, reduction,
                                    label_smoothing};
  return std::visit(
      [&](const auto& given) {
        return kLogits ? softmax_cross_entropy(x, given, options) : cross_entropy(x, given, options);
      },
      targets);
}

void define_losses(const Scope& ops) {
  ops.def("softmax(x, axis=-1)", "exp(x), scaled to add up to 1 along an axis.", softmax);
  ops.def("log_softmax(x, axis=-1)", "The logarithm of `softmax`, without overflow.", log_softmax);
  ops.def(
      "cross_entropy(probabilities, targets, weights=None, mask=None, axis=-1, reduction='mean', "
      "label_smoothing=0.0)",
      "-sum(weights * targets * log(probabilities)) along the class axis.\n\n"
      "`targets` holds a class for each position, a row like the probabilities, or is SparseTargets. "
      "`mask` is\n"
      "true where a position counts, and the mean is over those positions. `label_smoothing` is the share\n"
      "of each target that is spread evenly over the classes.",
      loss<false>);
  ops.def(
      "softmax_cross_entropy(logits, targets, weights=None, mask=None, axis=-1, reduction='mean', "
      "label_smoothing=0.0)",
      "`cross_entropy` of softmax(logits), fused and stable.", loss<true>);
  ops.def("kl_divergence(logits, targets, weights=None, mask=None, axis=-1, reduction='mean')",
          "sum(weights * targets * log(targets / softmax(logits))) along the class axis.\n\n"
          "`targets` are probabilities. The rest is as in `cross_entropy`.",
          [](const Tensor& logits, const Tensor& targets, const optional<Tensor>& weights,
             const optional<Tensor>& mask, int axis, Reduction reduction) {
            return kl_divergence(logits, targets,
                                 {weights.value_or(Tensor()), mask.value_or(Tensor()), axis, reduction});
          });
  ops.def("squared_error(predictions, targets, weights=None, mask=None, reduction='mean')",
          "weights * (predictions - targets) ** 2, for targets of the same shape.\n\n"
          "`weights` and `mask` broadcast. The mean is over the elements at which `mask` is true.",
          [](const Tensor& predictions, const Tensor& targets, const optional<Tensor>& weights,
             const optional<Tensor>& mask, Reduction reduction) {
            return squared_error(predictions, targets,
                                 {weights.value_or(Tensor()), mask.value_or(Tensor()), reduction});
          });
  ops.def(
      "binary_cross_entropy_with_logits(logits, targets, weights=None, mask=None, reduction='mean', "
      "positive_weights=None)",
      "The cross entropy of sigmoid(logits) for each element, stable, with targets from 0 to 1.\n\n"
      "`positive_weights` scales the term of the positive class. The rest is as in `squared_error`.",
      [](const Tensor& logits, const Tensor& targets, const optional<Tensor>& weights,
         const optional<Tensor>& mask, Reduction reduction, const optional<Tensor>& positive_weights) {
        return binary_cross_entropy_with_logits(
            logits, targets, {weights.value_or(Tensor()), mask.value_or(Tensor()), reduction},
            positive_weights.value_or(Tensor()));
      });
  ops.def("crf_loss(scores, transitions, tags)",
          "For each sequence, minus the log probability of its tags in a conditional random field.\n\n"
          "For K tags `transitions` is (K + 1, K + 1), from the row's tag to the column's; the tag K is the "
          "edge of\n"
          "the sequence. A score of -inf forbids a tag or a move.",
          crf_loss);
  ops.def("crf_marginals(scores, transitions, temperature=1.0)", "The probability of each tag at each token.",
          crf_marginals);
  ops.def("crf_decode(scores, transitions)", "The tags of each sequence's best path.", crf_decode);
  ops.def("crf_best_paths(scores, transitions, count, temperature=1.0)",
          "For each sequence, the tags and probability of its best paths.", crf_best_paths);
  ops.def("crf_span_probabilities(scores, transitions, spans, temperature=1.0)",
          "For each CrfSpan, the total probability of the paths that hold it.",
          [](const Ragged& scores, const Tensor& transitions, const std::vector<CrfSpan>& spans,
             double temperature) { return crf_span_probabilities(scores, transitions, spans, temperature); });
}

void define_layers(const Scope& ops) {
  ops.def("take_rows(table, indices)",
          "The rows at `indices`, where -1 gives zeros. The table's gradient holds only those rows.",
          take_rows);
  ops.def("spread_rows(values, indices, rows)",
          "A table of zeros, with each row of `values` added at its index.", spread_rows);
  ops.def("linear(x, weight, bias=None, activation=None)",
          "activation(x @ weight + bias) along the last axis of x, as one operation.",
          [](const Tensor& x, const Tensor& weight, const optional<Tensor>& bias, Activation activation) {
            return linear(x, weight, bias.value_or(Tensor()), activation);
          });
  ops.def("layer_norm(x, scale, bias, epsilon=1e-5, residual=None)",
          "Normalizes x, or x + residual, along the last axis, then scales and shifts.",
          [](const Tensor& x, const Tensor& scale, const Tensor& bias, double epsilon,
             const optional<Tensor>& residual) {
            return layer_norm(x, scale, bias, epsilon, residual.value_or(Tensor()));
          });
  ops.def("batch_norm(x, scale, bias, epsilon=1e-5)",
          "Normalizes each column, then scales and shifts. Also gives its mean and biased variance.",
          [](const Tensor& x, const Tensor& scale, const Tensor& bias, double epsilon) {
            const BatchNormResult result = batch_norm(x, scale, bias, epsilon);
            return std::tuple(result.values, result.mean, result.variance);
          });
  ops.def("attention(queries, keys, values, layout, heads, causal=False, dropout=0.0, key=None)",
          "Scaled dot-product attention within each sequence. Each row is cut into `heads` parts.",
          [](const Tensor& queries, const Tensor& keys, const Tensor& values, const Layout& layout,
             int64_t heads, bool causal, double dropout, const optional<Tensor>& key) {
            return attention(queries, keys, values, layout, heads, causal, dropout, key.value_or(Tensor()));
          });
  ops.def("cross_attention(queries, keys, values, layout, key_layout, heads, dropout=0.0, key=None)",
          "Each sequence's queries attend to the same sequence of `key_layout`. An empty one gives zeros.",
          [](const Tensor& queries, const Tensor& keys, const Tensor& values, const Layout& layout,
             const Layout& key_layout, int64_t heads, double dropout, const optional<Tensor>& key) {
            return cross_attention(queries, keys, values, layout, key_layout, heads, dropout,
                                   key.value_or(Tensor()));
          });
  ops.def("lstm(x, passes)", "The outputs of one or more LstmPass over each sequence, side by side.",
          [](const Ragged& x, const std::vector<LstmPass>& passes) { return lstm(x, passes); });
}

Ragged from_sequences(const Argument& sequences, const optional<DType>& dtype) {
  Tensors parts;
  std::vector<int64_t> counts;
  Tensor empty = zeros({0}, dtype.value_or(DType::int64));
  for (const nb::handle sequence : sequences.items()) {
    const Argument each{sequence, sequences.function, "each sequence"};
    const Tensor part = as_tensor(each, dtype);
    if (part.rank() == 0) each.reject("a list or to have an axis");
    counts.push_back(part.shape(0));
    // An empty list says nothing of the rows' shape or type.
    if (part.shape(0) > 0) parts.push_back(part);
    if (part.shape(0) == 0 && !PyList_Check(sequence.ptr()) && !PyTuple_Check(sequence.ptr())) empty = part;
  }
  return {parts.empty() ? empty : concatenate(parts), Layout(counts)};
}

Ragged unpad(const Tensor& padded, const optional<Layout>& layout, const optional<Tensor>& mask) {
  if (layout.has_value() == mask.has_value())
    fail<TypeError>("from_padded: expected either lengths or a mask");
  return layout ? from_padded(padded, *layout) : from_padded(padded, *mask);
}

void define_sequences(const Scope& ops) {
  ops.def("ragged(sequences: collections.abc.Sequence[plait._types.TensorLike], dtype=None)",
          "A batch from a list of sequences.", from_sequences);
  ops.def("from_padded(padded, lengths=None, mask=None)",
          "A batch from (sequences, steps, ...) and the lengths or a bool mask. The padding is never read.",
          unpad);
  ops.def("to_padded(x)", "As (sequences, the longest length, ...), padded with zeros.", to_padded);
  ops.def("lengths(layout)", "The length of each sequence.", lengths);
  ops.def("positions(layout)", "Each token's position in its sequence.", positions);
  ops.def("sequence_ids(layout)", "The number of each token's sequence.", sequence_ids);
  ops.def("first_rows(x)", "The first row of each sequence; zeros for an empty one.", first_rows);
  ops.def("last_rows(x)", "The last row of each sequence; zeros for an empty one.", last_rows);
  ops.def("take_within(x, places)",
          "For each of `places`, the row of x at that position in the same sequence.", take_within);
  ops.def("repeat_rows(rows, layout)", "Each row, once for every token of its sequence.", repeat_rows);
  ops.def("shift_rows(x, offset)",
          "For each token, the row `offset` steps later; zeros outside the sequence.", shift_rows);
  ops.def("window_rows(x, first, size)",
          "`shift_rows` for `size` offsets from `first` on, along a new second axis.", window_rows);
  ops.def("reverse_rows(x)", "Each sequence, last token first.", reverse_rows);
  ops.def("segment_sum(x)", "The sum of each sequence's rows.", segment_sum);
  ops.def("segment_mean(x)", "The mean of each sequence's rows; zeros for an empty one.", segment_mean);
  ops.def("segment_max(x)", "The largest of each sequence's rows; zeros for an empty one.", segment_max);
  ops.def("segment_softmax(x)", "The softmax over each sequence's rows.", segment_softmax);
}

}  // namespace

void define_model_operations(const Scope& ops) {
  define_losses(ops);
  define_layers(ops);
  define_sequences(ops);
}

void define_random(const Scope& scope) {
  scope.def("key(seed, stream=0)", "A key: a tensor of two int64, which always draws the same values.",
            random::key);
  scope.def("split(key, count=2)", "Independent keys, as rows.", random::split);
  scope.def("fold_in(key, index)", "Row `index` of a split, made alone.", random::fold_in);
  scope.def("bits(key, shape=())", "The Philox4x32-10 words, as int64.", random::bits);
  scope.def("uniform(key, shape=(), low=0.0, high=1.0, dtype='float32')", "Values from `low` up to `high`.",
            random::uniform);
  scope.def("normal(key, shape=(), mean=0.0, deviation=1.0, dtype='float32')", "Normally distributed values.",
            random::normal);
  scope.def("integers(key, shape, low, high)", "int64 values from `low` up to `high`.", random::integers);
  scope.def("bernoulli(key, shape=(), probability=0.5)", "Bools that are true with a probability.",
            random::bernoulli);
  scope.def("categorical(key, logits, shape=(), axis=-1)",
            "int64 classes, drawn by softmax(logits). The result has `shape`, then the logits' other axes.",
            random::categorical);
  scope.def("permutation(key, count)", "The int64 values below `count`, in random order.",
            random::permutation);
  scope.def("dropout(key, x, rate)",
            "Zeroes each value with the probability `rate`, and scales the others to keep the mean.",
            [](const Tensor& key, const Rows& x, double rate) {
              return std::visit([&](const auto& rows) { return Rows(random::dropout(key, rows, rate)); }, x);
            });
}

}  // namespace plait::python
