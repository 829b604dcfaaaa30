#pragma once

#include <cstdint>
#include <memory>

#include "plait/kernels/activation.h"
#include "plait/kernels/cpu/gemm.h"

namespace plait::kernels {

// Of the arithmetic.
enum class Precision : uint8_t { float32, int8 };

// A right-hand side that never changes, packed once. No row of a product depends on the other rows.
class FrozenWeight {
 public:
  // In int8 each column is rounded to 127 steps up to its largest weight, unless it is stored so. In float32
  // a large narrow weight stays narrow, and gives the same bits as its float32 form.
  FrozenWeight(const Tensor& weight, Precision precision);

  int64_t rows() const { return rows_; }
  int64_t columns() const { return columns_; }
  // `a` is in C order. A large product runs on all threads.
  void multiply(const float* a, int64_t rows, const Destination<float>& c,
                Sweep sweep = Sweep::left_to_right) const {
    packing_->run(a, rows, c, {.sweep = sweep});
  }
  // The same and then an activation, for a weight that is read once in a call and so is not in the cache.
  void apply(const float* a, int64_t rows, const Destination<float>& c, Activation activation) const {
    packing_->run(a, rows, c, {.is_cold = true, .activation = activation});
  }

  struct Packing {
    struct Use {
      Sweep sweep = Sweep::left_to_right;
      bool is_cold = false;
      Activation activation = Activation::none;
    };

    virtual ~Packing() = default;
    virtual void run(const float* a, int64_t rows, const Destination<float>& c, Use use) const = 0;
  };

 private:
  int64_t rows_, columns_;
  std::unique_ptr<const Packing> packing_;
};

}  // namespace plait::kernels
