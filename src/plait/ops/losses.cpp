#include "plait/ops/losses.h"

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/kernels/softmax.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/indexing.h"
#include "plait/ops/reduced_losses.h"
#include "plait/ops/reductions.h"
#include "plait/ops/rows.h"
#include "plait/ops/segments.h"
#include "plait/ops/sequences.h"
#include "plait/ops/softmax.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// -amount × log-probability, and 0 where the amount is, even for an impossible class.
Tensor surprise(const Tensor& amounts, const Tensor& log_probabilities) {
  return 0 - amounts * where(equal(amounts, 0) & ~isfinite(log_probabilities), 0, log_probabilities);
}

// The value of each row's class; 0 for kNoRow.
Tensor at_classes(const Tensor& rows, const Tensor& classes) {
  return squeeze(gather_unchecked(rows, expand_dims(classes, -1), -1), -1);
}

// From the logits, the targets, the saved scales and the losses' gradient.
class SoftmaxCrossEntropyGradient final : public Operation {
 public:
  std::string_view name() const override { return "softmax_cross_entropy_gradient"; }
  Specs infer(Inputs inputs) const override { return {inputs[0].spec()}; }
  void run(Inputs inputs, Results results) const override {
    kernels::softmax_cross_entropy_gradient(inputs[0].compact(), inputs[1].compact(), inputs[2],
                                            inputs[3].compact(), results[0]);
  }
};

// Takes logits, and checked class ids or soft rows. Its second result is for the gradient.
class SoftmaxCrossEntropy final : public Operation {
 public:
  std::string_view name() const override { return "softmax_cross_entropy"; }
  Traits traits() const override { return {.keeps_inputs = true, .keeps_results = true, .fused = true}; }
  Specs infer(Inputs inputs) const override {
    const Shape positions = inputs[0].shape().without(inputs[0].rank() - 1);
    return {inputs[0].spec().with(positions), inputs[0].spec().with(positions + Shape{2})};
  }
  void run(Inputs inputs, Results results) const override {
    kernels::softmax_cross_entropy(inputs[0].compact(), inputs[1].compact(), results[0], results[1]);
  }
  Tensors gradient(const Backward& backward) const override {
    const Tensor& logits = backward.inputs[0];
    const Tensor& targets = backward.inputs[1];
    const Tensor& g = backward.gradients[0];
    Tensors gradients(2);
    if (backward.wanted[0])
      gradients[0] = dispatch_one(SoftmaxCrossEntropyGradient(), {logits, targets, backward.results[1], g});
    if (backward.wanted[1]) {
      const Tensor logarithms = log_softmax(logits);
      gradients[1] = expand_dims(-g, -1) * where(equal(targets, 0) & ~isfinite(logarithms), 0, logarithms);
    }
    return gradients;
  }
  Tensors twin(Inputs inputs) const override {
    const Tensor& targets = inputs[1];
    if (is_floating(targets.dtype())) return {sum(surprise(targets, log_softmax(inputs[0])), -1)};
    return {0 - at_classes(
                    log_softmax(where(expand_dims(to_device(equal(targets, kNoRow), inputs[0].device()), -1),
                                      0, inputs[0])),
                    targets)};
  }
};

// One call's arguments, checked, with the classes along the last axis.
class Problem {
 public:
  Problem(std::string_view name, const Tensor& scores, const CrossEntropyOptions& options)
      : name_(name),
        options_(options),
        given_(scores),
        axis_(resolve_axis(name, options.axis, scores.rank())),
        positions_(scores.shape().without(axis_)) {
    require_floating(name, "the first argument", scores);
    if (!(options.label_smoothing >= 0 && options.label_smoothing <= 1))
      fail("{}: expected a label_smoothing from 0 to 1, got {}", name, options.label_smoothing);
    if (options.mask)
      require_spec(name, "the mask", options.mask, {positions_, DType::boolean, options.mask.device()});
    if (!options.weights) return;
    weights_ = astype(options.weights, scores.dtype());
    require_spec(name, "the weights", weights_, scores.spec().with({classes()}));
  }

  Tensor scores() const { return moveaxis(given_, axis_, -1); }
  // With a harmless value at the positions that are masked out.
  Tensor masked_scores() const { return masked(scores(), 1); }
  bool has_weights() const { return static_cast<bool>(weights_); }

  // kNoRow where a position is masked out.
  Tensor checked_classes(const Tensor& targets) const {
    if (targets.shape() != positions_) fail_targets(targets);
    return checked_indices(name_, targets, classes(), options_.mask);
  }
  // How much each of those counts.
  Tensor amounts_of(const Tensor& ids) const {
    return weights_ ? take_rows(weights_, ids)
                    : beside_scores(astype(not_equal(ids, kNoRow), given_.dtype()));
  }

  bool smooths() const { return options_.label_smoothing > 0; }
  bool needs_rows(const Tensor& targets) const { return is_floating(targets.dtype()) || smooths(); }

  // A value for each class, smoothed, and zeros at the positions that are masked out.
  Tensor rows_of(const Tensor& targets) const {
    if (!is_floating(targets.dtype())) {
      const Tensor ids = expand_dims(beside_scores(checked_classes(targets)), -1);
      return smoothed(astype(equal(ids, beside_scores(arange(classes()))), given_.dtype()));
    }
    if (targets.shape() != given_.shape()) fail_targets(targets);
    require_device(name_, targets, given_.device());
    return smoothed(moveaxis(astype(targets, given_.dtype()), axis_, -1));
  }
  Tensor weighted(const Tensor& rows) const { return weights_ ? rows * weights_ : rows; }

  // `losses` are those of the targets as given, and `loss(scores, rows)` gives that of smoothing's even
  // share.
  template <class Loss>
  Tensor with_smoothing(const Tensor& losses, const Loss& loss) const {
    if (!smooths()) return losses;
    const Tensor even = smoothed(zeros(positions_ + Shape{classes()}, given_.dtype(), given_.device()));
    return losses * (1 - options_.label_smoothing) + loss(masked_scores(), weighted(even));
  }

  // Sums `loss(amounts, values)` over the entries of each position, where the values come from `rows`.
  template <class Loss>
  Tensor sparse_losses(const SparseTargets& targets, const Tensor& rows, const Loss& loss) const {
    const Layout& layout = targets.classes.layout();
    const Shape entries{layout.rows()};
    if (layout.sequences() != element_count(positions_) || targets.classes.values().shape() != entries ||
        targets.values.shape() != entries) {
      fail(
          "{}: expected a list of classes for each position of {} and a value for each class, got {} lists, "
          "classes {} and values {}",
          name_, to_string(positions_), layout.sequences(), to_string(targets.classes.values().shape()),
          to_string(targets.values.shape()));
    }
    const Tensor position = to_device(sequence_ids(layout), targets.classes.values().device());
    const Tensor counts = options_.mask
                              ? take_rows(reshape(options_.mask, {layout.sequences()}), sequence_ids(layout))
                              : Tensor();
    const Tensor ids = checked_indices(name_, targets.classes.values(), classes(), counts);
    const Tensor skipped = equal(ids, kNoRow);
    const Tensor amounts =
        where(beside_scores(skipped), 0, astype(targets.values, given_.dtype())) * amounts_of(ids);
    const Tensor values =
        take_rows(reshape(rows, {rows.size()}), where(skipped, kNoRow, position * classes() + ids));
    return reshape(segment_sum({loss(amounts, values), layout}), positions_);
  }

  Tensor reduce(const Tensor& losses) const {
    return reduced_losses(losses, options_.reduction, options_.mask);
  }

 private:
  // Ids and masks may have stayed on the CPU.
  Tensor beside_scores(const Tensor& x) const { return to_device(x, given_.device()); }
  int64_t classes() const { return given_.shape(axis_); }
  Tensor masked(const Tensor& rows, int filler) const {
    return options_.mask ? where(expand_dims(beside_scores(options_.mask), -1), rows, filler) : rows;
  }
  Tensor smoothed(const Tensor& rows) const {
    const double share = options_.label_smoothing;
    return masked(smooths() ? rows * (1 - share) + share / static_cast<double>(classes()) : rows, 0);
  }
  [[noreturn]] void fail_targets(const Tensor& targets) const {
    fail("{}: expected integer targets of the shape {} or floating ones of {}, got {}", name_,
         to_string(positions_), to_string(given_.shape()), to_string(targets.spec()));
  }

  std::string_view name_;
  const CrossEntropyOptions& options_;
  Tensor given_;
  int axis_;
  Shape positions_;
  Tensor weights_;
};

Tensor surprise_of_probabilities(const Tensor& amounts, const Tensor& probabilities) {
  return 0 - xlogy(amounts, probabilities);
}

Tensor dense_cross_entropy(const Tensor& probabilities, const Tensor& rows) {
  return 0 - sum(xlogy(rows, probabilities), -1);
}

Tensor dense_softmax_cross_entropy(const Tensor& logits, const Tensor& rows) {
  return dispatch_one(SoftmaxCrossEntropy(), {logits, rows});
}

}  // namespace

Tensor reduced_losses(const Tensor& losses, Reduction reduction, const Tensor& mask) {
  if (reduction == Reduction::none) return losses;
  Tensor total = sum(losses);
  if (reduction == Reduction::sum) return total;
  if (!mask) return total / std::max<int64_t>(losses.size(), 1);
  return total / to_device(astype(maximum(sum(mask), 1), losses.dtype()), losses.device());
}

Tensor cross_entropy(const Tensor& probabilities, const Tensor& targets, const CrossEntropyOptions& options) {
  const Problem problem("cross_entropy", probabilities, options);
  if (problem.needs_rows(targets)) {
    const Tensor rows = problem.weighted(problem.rows_of(targets));
    return problem.reduce(dense_cross_entropy(problem.masked_scores(), rows));
  }
  const Tensor classes = problem.checked_classes(targets);
  return problem.reduce(
      surprise_of_probabilities(problem.amounts_of(classes), at_classes(problem.scores(), classes)));
}

Tensor cross_entropy(const Tensor& probabilities, const SparseTargets& targets,
                     const CrossEntropyOptions& options) {
  const Problem problem("cross_entropy", probabilities, options);
  const Tensor losses = problem.sparse_losses(targets, problem.scores(), surprise_of_probabilities);
  return problem.reduce(problem.with_smoothing(losses, dense_cross_entropy));
}

Tensor softmax_cross_entropy(const Tensor& logits, const Tensor& targets,
                             const CrossEntropyOptions& options) {
  const Problem problem("softmax_cross_entropy", logits, options);
  if (problem.needs_rows(targets)) {
    const Tensor rows = problem.weighted(problem.rows_of(targets));
    return problem.reduce(dense_softmax_cross_entropy(problem.masked_scores(), rows));
  }
  const Tensor classes = problem.checked_classes(targets);
  const Tensor losses = dispatch_one(SoftmaxCrossEntropy(), {problem.scores(), classes});
  return problem.reduce(problem.has_weights() ? surprise(problem.amounts_of(classes), -losses) : losses);
}

Tensor softmax_cross_entropy(const Tensor& logits, const SparseTargets& targets,
                             const CrossEntropyOptions& options) {
  const Problem problem("softmax_cross_entropy", logits, options);
  const Tensor losses = problem.sparse_losses(targets, log_softmax(problem.masked_scores()), surprise);
  return problem.reduce(problem.with_smoothing(losses, dense_softmax_cross_entropy));
}

Tensor kl_divergence(const Tensor& logits, const Tensor& targets, const CrossEntropyOptions& options) {
  const Problem problem("kl_divergence", logits, options);
  require_floating("kl_divergence", "the targets", targets);
  const Tensor rows = problem.rows_of(targets);
  const Tensor amounts = problem.weighted(rows);
  return problem.reduce(dense_softmax_cross_entropy(problem.masked_scores(), amounts) -
                        dense_cross_entropy(rows, amounts));
}

}  // namespace plait
