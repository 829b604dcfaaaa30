#include "plait/transforms/tape.h"

#include <algorithm>
#include <utility>

#include "plait/core/format.h"
#include "plait/core/storage.h"
#include "plait/ops/elementwise.h"
#include "plait/ops/matmul.h"
#include "plait/ops/rows.h"
#include "plait/ops/views.h"

namespace plait {
namespace {

// A product this deep runs at full speed, so waiting longer would only hold memory.
constexpr int64_t kMaxProductRows = 1024;

Tensor worked_out(const Term& product) { return matmul(matrix_transpose(product.by), product.values); }

// Versions only rise, so their sum changes if any of them does.
uint64_t writes_to(const History::Entry& entry) {
  uint64_t writes = 0;
  for (const Tensors* tensors : {&entry.inputs, &entry.results}) {
    for (const Tensor& tensor : *tensors) writes += tensor.has_values() ? tensor.storage().version() : 0;
  }
  return writes;
}

std::vector<bool> followed(const std::vector<int64_t>& slots) {
  std::vector<bool> wanted(slots.size());
  for (size_t i = 0; i < slots.size(); ++i) wanted[i] = slots[i] != History::kConstant;
  return wanted;
}

void pull_back(const History::Entry& entry, std::vector<GradientSum>& sums) {
  Tensors incoming(entry.results.size());
  for (size_t i = 0; i < incoming.size(); ++i)
    incoming[i] = sums[entry.first_slot + i].take(entry.results[i].shape());
  if (std::ranges::none_of(incoming, &Tensor::operator bool)) return;
  const std::string_view name = entry.operation->name();
  if (writes_to(entry) != entry.writes)
    fail("grad: a value that {} needs for its gradient was overwritten", name);
  const std::vector<bool> wanted = followed(entry.input_slots);
  const auto add = [&](size_t input, Term term) {
    if (!wanted[input] || !term.values) return;
    if (term.form == Term::Form::dense)
      require_spec(name, "a gradient", term.values, entry.inputs[input].spec());
    sums[entry.input_slots[input]].add(std::move(term));
  };
  Tensors outgoing = entry.operation->gradient({entry.inputs, entry.results, incoming, wanted, add});
  for (size_t i = 0; i < outgoing.size(); ++i) add(i, {.values = std::move(outgoing[i])});
}

}  // namespace

void GradientSum::add(Term term) {
  if (term.form == Term::Form::dense) {
    dense_ = dense_ ? dense_ + term.values : std::move(term.values);
    return;
  }
  if (term.form == Term::Form::product) product_rows_ += term.by.shape(0);
  waiting_.push_back(std::move(term));
  if (product_rows_ >= kMaxProductRows) add({.values = worked_out(take_joined(Term::Form::product))});
}

Term GradientSum::take_joined(Term::Form form) {
  if (form == Term::Form::product) product_rows_ = 0;
  Tensors values;
  Tensors by;
  for (const Term& term : waiting_) {
    if (term.form != form) continue;
    values.push_back(term.values);
    by.push_back(term.by);
  }
  std::erase_if(waiting_, [&](const Term& term) { return term.form == form; });
  if (values.empty()) return {};
  return values.size() == 1 ? Term{form, values[0], by[0]} : Term{form, concatenate(values), concatenate(by)};
}

Tensor GradientSum::take(const Shape& shape) {
  if (const Term product = take_joined(Term::Form::product); product.values)
    add({.values = worked_out(product)});
  if (const Term rows = take_joined(Term::Form::rows); rows.values)
    add({.values = spread_rows(rows.values, rows.by, shape[0])});
  return std::exchange(dense_, {});
}

std::vector<Term> GradientSum::take_terms() {
  std::vector<Term> terms = std::exchange(waiting_, {});
  product_rows_ = 0;
  if (dense_) terms.push_back({.values = std::exchange(dense_, {})});
  return terms;
}

void History::unwind(std::vector<GradientSum>& sums) {
  for (; !entries.empty(); entries.pop_back()) pull_back(entries.back(), sums);
}

void History::accept_writes() {
  for (Entry& entry : entries) entry.writes = writes_to(entry);
}

Tensor Tape::untraced(const Tensor& value) const {
  const Tracer* tracer = own_tracer(value);
  return tracer != nullptr ? tracer->inner : value;
}

int64_t Tape::slot_of(const Tensor& value) const {
  const Tracer* tracer = own_tracer(value);
  return tracer != nullptr ? tracer->slot : History::kConstant;
}

Tensors Tape::handle(const OperationPtr& operation, Inputs inputs) {
  History::Entry entry{.operation = operation,
                       .inputs = Tensors(inputs.size()),
                       .input_slots = std::vector<int64_t>(inputs.size())};
  for (size_t i = 0; i < inputs.size(); ++i) {
    entry.inputs[i] = untraced(inputs[i]);
    entry.input_slots[i] = slot_of(inputs[i]);
  }
  Operation::Traits traits = operation->traits();
  if (traits.constant || std::ranges::count(entry.input_slots, History::kConstant) == std::ssize(inputs)) {
    return dispatch(operation, entry.inputs);
  }
  if (traits.fused && rules_needed()) {
    // The outer transform would meet the fused backward pass, for which it has no rule.
    const Scope again(this);
    return operation->twin(inputs);
  }
  if (OperationPtr saving = traits.fused ? operation->saving(followed(entry.input_slots)) : nullptr) {
    entry.operation = std::move(saving);
    traits = entry.operation->traits();
  }
  // An operation that makes its results may give an input as one of them.
  const bool keeps_floats = traits.keeps_inputs || (traits.keeps_results && traits.makes_results);
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (entry.input_slots[i] == History::kConstant && (keeps_floats || !is_floating(inputs[i].dtype())))
      entry.inputs[i] = constants_.frozen(entry.inputs[i]);
  }
  entry.results = dispatch(entry.operation, entry.inputs);
  Tensors results = entry.results;
  if (std::ranges::none_of(results, is_floating, &Tensor::dtype)) return results;
  entry.first_slot = history_.slots;
  for (Tensor& result : results) {
    if (is_floating(result.dtype())) result = traced(result, history_.slots);
    ++history_.slots;
  }
  if (!traits.keeps_inputs) forget_floats(entry.inputs);
  if (!traits.keeps_results) forget_floats(entry.results);
  entry.writes = writes_to(entry);
  history_.entries.push_back(std::move(entry));
  return results;
}

Tensor Tape::traced(const Tensor& value, int64_t slot) const {
  return value.traced_by(std::make_shared<Tracer>(Tracer{id(), value, slot, true}));
}

void Tape::forget_floats(Tensors& tensors) {
  for (Tensor& tensor : tensors) {
    if (!is_floating(tensor.dtype())) continue;
    if (!last_placeholder_ || last_placeholder_.spec() != tensor.spec())
      last_placeholder_ = Tensor::placeholder(tensor.spec());
    tensor = last_placeholder_;
  }
}

}  // namespace plait
