#include "plait/kernels/cuda/update.h"

#include <algorithm>
#include <vector>

#include "plait/kernels/cuda/host.h"

namespace plait::kernels {
namespace gpu {
namespace {

// A gradient's stored values in C order, with the indices of their rows if it is a RowSet.
struct Gradient {
  explicit Gradient(const UpdateTarget& target) : missed_decays(uploaded(target.missed_decays)) {
    const RowSet* rows = RowSet::of(target.gradient);
    values = rows != nullptr ? rows->values() : target.gradient.compact();
    if (rows != nullptr) indices = uploaded(rows->indices());
  }

  template <class T>
  Table<T> table() const {
    if (!indices) return {in<T>(values)};
    return {in<T>(values), in<int64_t>(indices), values.shape(0), values.shape(1)};
  }

  Tensor values, indices, missed_decays;
};

// Calls `start(list)` for each launch's worth of `entry(i)`, over the chosen places below `count`.
template <class Chosen, class Entry, class Start>
void in_launches(size_t count, const Chosen& chosen, const Entry& entry, const Start& start) {
  EndToEnd<typename decltype(entry(0))::first_type> list{};
  for (size_t i = 0; i < count; ++i) {
    if (!chosen(i)) continue;
    if (list.count == kTargetsPerLaunch) start(std::exchange(list, {}));
    const auto [own, size] = entry(i);
    list.ends[list.count] = list.size() + size;
    list.entries[list.count++] = own;
  }
  if (list.count > 0) start(list);
}

template <class Body>
void for_both_types(const Body& body) {
  for (const DType dtype : {DType::float32, DType::float64}) visit_floating(dtype, body);
}

// It stays on the device, so clipping makes no step wait.
Tensor squared_norm_of(const std::vector<Gradient>& gradients) {
  int64_t room = 0;
  for (const Gradient& gradient : gradients)
    room += divide_up(gradient.values.size(), SumSquares<float>::kPiece);
  const Tensor sums = scratch({room}, DType::float64);
  int64_t used = 0;
  for_both_types([&]<class T>() {
    in_launches(
        gradients.size(), [&](size_t i) { return gradients[i].values.dtype() == dtype_of<T>; },
        [&](size_t i) { return std::pair(in<T>(gradients[i].values), gradients[i].values.size()); },
        [&](const auto& list) {
          const int64_t pieces = divide_up(list.size(), SumSquares<T>::kPiece);
          launch(SumSquares<T>{list, out<double>(sums) + std::exchange(used, used + pieces)}, pieces);
        });
  });
  Tensor total = scratch({}, DType::float64);
  gpu::reduce(Reducer::sum, sums.view({1, used, 1}, {used, 1, 1}), total);
  return total;
}

}  // namespace
}  // namespace gpu

void gpu::update(const Update& job, std::span<const UpdateTarget> targets) {
  std::vector<Gradient> gradients;
  std::vector<UpdateRule> rules;  // the distinct ones, since a launch has one for all its targets
  std::vector<size_t> rule_of;
  for (const UpdateTarget& target : targets) {
    gradients.emplace_back(target);
    rule_of.push_back(std::ranges::find(rules, target.rule) - rules.begin());
    if (rule_of.back() == rules.size()) rules.push_back(target.rule);
  }
  const Tensor squared_norm = job.max_norm > 0 ? squared_norm_of(gradients) : Tensor();
  for_both_types([&]<class T>() {
    const auto entry = [&](size_t i) {
      const UpdateTarget& to = targets[i];
      return std::pair(Target<T>{gradients[i].table<T>(), out<T>(to.parameter), out<T>(to.first_moment),
                                 out<T>(to.second_moment), out<T>(to.average), to.lazy,
                                 in<double>(gradients[i].missed_decays)},
                       (to.lazy ? gradients[i].values : to.parameter).size());
    };
    for (size_t shared = 0; shared < rules.size(); ++shared) {
      const auto chosen = [&](size_t i) {
        return targets[i].parameter.dtype() == dtype_of<T> && rule_of[i] == shared;
      };
      in_launches(targets.size(), chosen, entry, [&](const auto& list) {
        std::visit(
            [&]<class Rule>(const Rule& rule) {
              launch(
                  ApplyRule<T, Rule>{list, rule, job.average_decay, job.max_norm, in<double>(squared_norm)},
                  list.size());
            },
            rules[shared]);
      });
    }
  });
}

}  // namespace plait::kernels
