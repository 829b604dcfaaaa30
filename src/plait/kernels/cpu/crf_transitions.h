#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "plait/core/storage.h"
#include "plait/kernels/cpu/crf_log_lattice.h"
#include "plait/kernels/cpu/crf_rows.h"
#include "plait/kernels/cpu/gemm.h"

namespace plait::kernels {

// exp(transition - shift), for the forward and the backward pass.
template <class T>
struct Factors {
  explicit Factors(const CrfInput& input);

  T shift;  // so that no factor is above 1
  Buffer<T> lower, upper;
  std::optional<PackedMatrix<T>> onwards, back;
};

// What lets Viterbi pass over most rows of the transitions.
template <class T>
struct MoveBounds {
  explicit MoveBounds(const CrfInput& input);

  ViterbiMoves<T> moves(const CrfInput& input) const {
    return {input.transitions.data<T>(), input.tags(), lowest.data(), highest.data(), listed};
  }

  std::vector<T> lowest, highest;
  std::vector<ListedMove<T>> listed;
};

// The forms that the kernels derive from a CRF's transitions. Each is made when it is first needed, and stays
// with the transitions until those change.
template <class T>
class CrfTransitions final : public Storage::Derived {
 public:
  static std::shared_ptr<const CrfTransitions> of(const CrfInput& input);
  explicit CrfTransitions(const Matrix<T>& source) : source_(source) {}

  const Factors<T>& factors(const CrfInput& input) const { return factors_.of(input); }
  const MoveBounds<T>& bounds(const CrfInput& input) const { return bounds_.of(input); }
  const LogMoves& in_logs(const CrfInput& input) const { return logs_.of(input); }

 private:
  template <class Form>
  class Lazy {
   public:
    const Form& of(const CrfInput& input) const {
      std::call_once(made_, [&] { form_ = std::make_unique<Form>(input); });
      return *form_;
    }

   private:
    mutable std::once_flag made_;
    mutable std::unique_ptr<const Form> form_;
  };

  Matrix<T> source_;
  Lazy<Factors<T>> factors_;
  Lazy<MoveBounds<T>> bounds_;
  Lazy<LogMoves> logs_;
};

}  // namespace plait::kernels
