#include "plait/ops/elementwise_losses.h"

#include "plait/core/format.h"
#include "plait/core/operation.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/reduced_losses.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// One call's arguments, checked, in the type of the scores, and with zeros where they are masked out.
class Elements {
 public:
  Elements(std::string_view name, const Tensor& scores, const LossOptions& options)
      : name_(name), options_(options), scores_(scores) {
    require_floating(name, "the first argument", scores);
    if (!options.mask) return;
    require_spec(name, "the mask", options.mask, options.mask.spec().with(DType::boolean));
    require_broadcasts("the mask", options.mask);
    mask_ = broadcast_to(to_device(options.mask, scores.device()), scores.shape());
  }

  Tensor scores() const { return masked(scores_); }

  Tensor targets(const Tensor& given) const {
    // Broadcasting (n) against (n, 1) would compare every score with every target.
    if (given.shape() != scores_.shape()) {
      fail("{}: expected targets of the shape {}, got {}", name_, to_string(scores_.shape()),
           to_string(given.shape()));
    }
    return converted(is_floating(given.dtype()) ? given : to_device(given, scores_.device()));
  }

  Tensor factors(std::string_view argument, const Tensor& given) const {
    require_broadcasts(argument, given);
    return converted(given);
  }

  Tensor reduce(const Tensor& losses) const {
    return reduced_losses(
        options_.weights ? losses * factors("the weights", options_.weights) : masked(losses),
        options_.reduction, mask_);
  }

 private:
  void require_broadcasts(std::string_view argument, const Tensor& given) const {
    if (broadcast_shapes(name_, given.shape(), scores_.shape()) == scores_.shape()) return;
    fail("{}: expected {} to broadcast to {}, got {}", name_, argument, to_string(scores_.shape()),
         to_string(given.shape()));
  }
  Tensor converted(const Tensor& given) const {
    require_device(name_, given, scores_.device());
    return masked(astype(given, scores_.dtype()));
  }
  Tensor masked(const Tensor& x) const { return mask_ ? where(mask_, x, 0) : x; }

  std::string_view name_;
  const LossOptions& options_;
  Tensor scores_;
  Tensor mask_;
};

}  // namespace

Tensor squared_error(const Tensor& predictions, const Tensor& targets, const LossOptions& options) {
  const Elements elements("squared_error", predictions, options);
  return elements.reduce(square(elements.scores() - elements.targets(targets)));
}

// Either class costs softplus(-|x|), and the one that the logit speaks against costs |x| more.
Tensor binary_cross_entropy_with_logits(const Tensor& logits, const Tensor& targets,
                                        const LossOptions& options, const Tensor& positive_weights) {
  const Elements elements("binary_cross_entropy_with_logits", logits, options);
  const Tensor x = elements.scores();
  const Tensor t = elements.targets(targets);
  const Tensor yes = positive_weights ? t * elements.factors("the positive weights", positive_weights) : t;
  const Tensor no = 1 - t;
  const Tensor says_no = less(x, 0);
  const Tensor margin = where(says_no, -x, x);  // `abs` would have no slope at 0
  const Tensor denied = where(says_no, yes, no);
  const Tensor shared = softplus(-margin);
  return elements.reduce(denied * where(equal(denied, 0) & isinf(margin), 0, margin) +
                         (positive_weights ? (yes + no) * shared : shared));
}

}  // namespace plait
