#pragma once

#include "plait/core/cuda/copy.h"
#include "plait/kernels/cuda/attention.h"
#include "plait/kernels/cuda/batch_norm.h"
#include "plait/kernels/cuda/crf.h"
#include "plait/kernels/cuda/elementwise.h"
#include "plait/kernels/cuda/layer_norm.h"
#include "plait/kernels/cuda/linear.h"
#include "plait/kernels/cuda/lstm.h"
#include "plait/kernels/cuda/matmul.h"
#include "plait/kernels/cuda/random.h"
#include "plait/kernels/cuda/reduce.h"
#include "plait/kernels/cuda/rows.h"
#include "plait/kernels/cuda/softmax.h"
#include "plait/kernels/cuda/sparse.h"
#include "plait/kernels/cuda/update.h"

namespace plait::kernels::gpu {

// Calls `table.add<Bodies...>()` with every body that can be launched. The CUDA library and the tests'
// emulator each make their kernels from this list.
template <class KernelTable>
void list_bodies(KernelTable& table) {
  const auto of_any_type = [&]<class T>() {
    table.template add<Gather<T>, ScatterAdd<T>, AddRows<T>, WriteTable<T>, Merge<T>>();
  };
  const auto of_numbers = [&]<class T>() {
    of_any_type.template operator()<T>();
    table.template add<Reduce<T>, Scan<T>, PlainProduct<T>>();
  };
  const auto of_floats = [&]<class T>() {
    of_numbers.template operator()<T>();
    table.template add<Draw<T>, DropoutScales<T>>();
    table.template add<Softmax<T>, CrossEntropy<T>, CrossEntropyGradient<T>>();
    table.template add<Attend<T>, QueriesGradient<T>, KeysAndValuesGradient<T>>();
    table.template add<BiasAndActivate<T>, ActivationGradient<T>>();
    table.template add<NormalizeRows<T>, NormalizeRowsGradient<T>, ScaleAndBiasGradient<T>>();
    table.template add<SumBands<T>, Normalize<T>, NormalizeGradient<T>>();
    table.template add<GatherOperands<T>, LstmStep<T>, SumPasses<T>>();
    table.template add<ForwardBackward<T>, ScoresGradient<T>, TransitionsGradient<T>, RunProbability<T>,
                       BestScores<T>, WalkBack<T>>();
    table.template add<SparseTimesDense<T>, DenseDots<T>, SparseDots<T>, CandidateSoftmax<T>>();
    table.template add<SumSquares<T>, ApplyRule<T, FSAdagradRule>, ApplyRule<T, AdamRule>,
                       ApplyRule<T, SGDRule>>();
  };
  of_any_type.template operator()<bool>();
  of_numbers.template operator()<int32_t>();
  of_numbers.template operator()<int64_t>();
  of_floats.template operator()<float>();
  of_floats.template operator()<double>();
  table.template add<cuda::Copy<uint8_t>, cuda::Copy<uint32_t>, cuda::Copy<uint64_t>>();
  table.template add<SingleStep, LongChain, Draw<int64_t>, Shuffle>();
}

}  // namespace plait::kernels::gpu
