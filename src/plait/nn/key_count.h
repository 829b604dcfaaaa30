#pragma once

#include "plait/nn/context.h"

namespace plait::nn {

// Until the end of the scope, `context` goes on as if it had made `earlier` keys before its first. That count
// is an int64 tensor, and so can be an input of a recording, which then serves every step of a run.
class KeyCount {
 public:
  KeyCount(const Context& context, Tensor earlier);
  KeyCount(const KeyCount&) = delete;
  KeyCount& operator=(const KeyCount&) = delete;
  ~KeyCount();

  // The keys that a context has made, with any earlier ones.
  static Tensor total(const Context& context);
  // The key that it makes next.
  static Tensor next_key(const Context& context);

 private:
  static const KeyCount* of(const Context& context);

  const Context& context_;
  Tensor earlier_;
  const KeyCount* outer_;
};

}  // namespace plait::nn
