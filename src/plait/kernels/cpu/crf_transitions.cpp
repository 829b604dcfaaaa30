#include "plait/kernels/cpu/crf_transitions.h"

#include <algorithm>
#include <limits>

#include "plait/kernels/cpu/denormals.h"

namespace plait::kernels {

template <class T>
Factors<T>::Factors(const CrfInput& input)
    // The unused corner is the last element.
    : shift(crf_rows<T>().peak(input.transitions.data<T>(), input.transitions.size() - 1)),
      lower(input.transitions.size()),
      upper(input.transitions.size()) {
  const FlushDenormals flush;
  crf_rows<T>().factors(input.transitions.data<T>(), input.transitions.size(), shift, lower.data(),
                        upper.data());
  const int64_t tags = input.tags();
  onwards.emplace(Matrix<T>{lower.data(), tags, tags, tags + 1});
  back.emplace(Matrix<T>{upper.data(), tags, tags, tags + 1}.transposed());
}

template <class T>
MoveBounds<T>::MoveBounds(const CrfInput& input)
    : lowest(input.tags(), -std::numeric_limits<T>::infinity()),
      highest(input.tags(), std::numeric_limits<T>::infinity()) {
  // A tag inside a span can follow two.
  constexpr int kMostListed = 4;
  constexpr T kInfinity = std::numeric_limits<T>::infinity();
  const int64_t tags = input.tags();
  const T* moves = input.transitions.data<T>();
  std::vector<T> ways(tags);
  for (int64_t from = 0; from < tags; ++from) {
    const T* __restrict row = moves + from * (tags + 1);
    for (int64_t to = 0; to < tags; ++to) ways[to] += row[to] == -kInfinity ? 0 : 1 + 0 * row[to];
  }
  // NaN or +inf has no bounds.
  if (!std::ranges::all_of(ways, [](T count) { return count >= 0; })) return;
  std::vector<T> is_open(tags);
  for (int32_t to = 0; to < tags; ++to) {
    is_open[to] = ways[to] > kMostListed ? 1 : 0;
    for (int32_t from = 0, left = is_open[to] == 1 ? 0 : static_cast<int32_t>(ways[to]); left > 0; ++from) {
      if (const T score = moves[from * (tags + 1) + to]; score != -kInfinity) {
        listed.push_back({from, to, score});
        --left;
      }
    }
  }
  crf_rows<T>().bounds(moves, tags, is_open.data(), lowest.data(), highest.data());
}

template <class T>
std::shared_ptr<const CrfTransitions<T>> CrfTransitions<T>::of(const CrfInput& input) {
  Storage& storage = input.transitions.storage();
  auto kept = std::dynamic_pointer_cast<const CrfTransitions>(storage.derived());
  if (kept && kept->source_ == Matrix<T>::of(input.transitions)) return kept;
  kept = std::make_shared<const CrfTransitions>(Matrix<T>::of(input.transitions));
  storage.set_derived(kept);
  return kept;
}

template struct Factors<float>;
template struct Factors<double>;
template struct MoveBounds<float>;
template struct MoveBounds<double>;
template class CrfTransitions<float>;
template class CrfTransitions<double>;

}  // namespace plait::kernels
