#include "plait/core/format.h"
#include "plait/ops/indexing.h"
#include "plait/ops/sequences.h"
#include "plait/ops/views.h"
#include "python/native/arrays.h"
#include "python/native/define.h"

namespace plait::python {
namespace {

std::vector<int64_t> lengths_of(const Layout& layout) {
  std::vector<int64_t> all(layout.sequences());
  for (int64_t sequence = 0; sequence < layout.sequences(); ++sequence)
    all[sequence] = layout.length(sequence);
  return all;
}

nb::object describe_layout(const Layout& layout) {
  if (!layout.offsets().has_values()) {
    return to_python(formatted("Layout(<traced>, sequences={}, rows={})", layout.sequences(), layout.rows()));
  }
  return nb::str("Layout({})").format(imported("plait._printing", "brief")(to_python(lengths_of(layout))));
}

int64_t resolve_sequence(const Layout& layout, int64_t sequence) {
  if (sequence < -layout.sequences() || sequence >= layout.sequences()) {
    fail<IndexError>("Ragged: the index {} is out of range for {} sequences", sequence, layout.sequences());
  }
  return sequence < 0 ? sequence + layout.sequences() : sequence;
}

Tensor sequence_at(const Ragged& x, int64_t index) {
  const int64_t sequence = resolve_sequence(x.layout(), index);
  return slice(x.values(), 0, x.layout().start(sequence), x.layout().start(sequence + 1));
}

Ragged take_sequences(const Ragged& x, const std::vector<int64_t>& chosen) {
  std::vector<int64_t> counts;
  for (const int64_t index : chosen) counts.push_back(x.layout().length(resolve_sequence(x.layout(), index)));
  const Layout layout(counts);
  const Tensor rows = Tensor::empty({{layout.rows()}, DType::int64});
  int64_t* next = rows.mutable_data<int64_t>();
  for (size_t i = 0; i < chosen.size(); ++i) {
    const int64_t first = x.layout().start(resolve_sequence(x.layout(), chosen[i]));
    for (int64_t row = 0; row < counts[i]; ++row) *next++ = first + row;
  }
  return {take(x.values(), rows), layout};
}

Tensor offsets_of(const Layout& layout) {
  // A plain copy of the offsets could be optimized into the layout's own memory.
  return cumsum(concatenate({zeros({1}, DType::int64), lengths(layout)}), 0);
}

void define_layout(const Scope& core) {
  const Scope layout =
      core.add_class<Layout>("Layout", "Where each sequence of a batch lies among its rows.");
  layout.init("__init__(self, lengths)", "From the length of each sequence, which may be 0.",
              [](const Layout& lengths) { return lengths; });
  nb::cpp_function_def(
      [](nb::handle offsets) {
        return Layout::from_offsets(as_tensor({offsets, "from_offsets", "offsets"}));
      },
      nb::scope(layout.handle()), nb::name("from_offsets"), nb::arg("offsets"),
      nb::sig("def from_offsets(offsets: plait._types.TensorLike) -> plait._core.Layout"),
      "From int64 offsets, which start at 0 and never fall.");
  layout.def("uniform(sequences, length)", "Sequences of one length.", Layout::uniform);
  layout.property("sequences(self)", "The number of sequences.",
                  [](const Layout& x) { return x.sequences(); });
  layout.property("rows(self)", "The number of tokens.", [](const Layout& x) { return x.rows(); });
  layout.property("longest(self)", "The greatest length.", [](const Layout& x) { return x.longest(); });
  layout.property("offsets(self)", "A copy of each sequence's first row, and then the number of rows.",
                  offsets_of);
  layout.def("tolist(self)", "The lengths. Under `compile`, asking for them records anew for other lengths.",
             lengths_of);
  layout.def("__eq__(self, other) -> bool", "", [](const Layout& a, const Argument& other) -> nb::object {
    const Layout* b = instance_or_null<Layout>(other.value);
    return b != nullptr ? to_python(a == *b) : nb::not_implemented();
  });
  layout.handle().attr("__hash__") = nb::none();
  layout.def("__repr__(self) -> str", "", describe_layout);
  layout.def("__reduce__(self)", "", [](const Layout& x) -> nb::object {
    return nb::make_tuple(nb::type<Layout>(), nb::make_tuple(to_python(lengths_of(x))));
  });
  layout.property("_identity(self) -> int", "Equal for copies of one layout.", [](const Layout& x) {
    return to_python(uint64_t{reinterpret_cast<uintptr_t>(x.offsets().identity())});
  });
}

void define_arithmetic(const Scope& ragged, const char* name,
                       Tensor (*operation)(const Operand&, const Operand&), bool reflected) {
  const auto method = [=](const Ragged& x, const Argument& other) -> nb::object {
    const Ragged* y = instance_or_null<Ragged>(other.value);
    if (y == nullptr && !is_tensor_like(other.value)) return nb::not_implemented();
    if (y != nullptr && x.layout() != y->layout()) {
      fail("{}: expected the same lengths on both sides, got {} and {}", name,
           nb::str(describe_layout(x.layout())).c_str(), nb::str(describe_layout(y->layout())).c_str());
    }
    const Operand theirs = y != nullptr ? y->values() : from_python<Operand>(other);
    return to_python([&] {
      const WithoutGil released;
      return x.with(reflected ? operation(theirs, x.values()) : operation(x.values(), theirs));
    }());
  };
  ragged.def(
      formatted("__{}{}__(self, other: plait._core.Ragged | plait._types.TensorLike) -> plait._core.Ragged",
                reflected ? "r" : "", name),
      "", method);
}

}  // namespace

void define_ragged(const Scope& core) {
  define_layout(core);
  const Scope ragged = core.add_class<Ragged>(
      "Ragged", "A batch of sequences with no padding. `+`, `-`, `*` and `/` work on its values.");
  ragged.init("__init__(self, values, layout)", "From a row for each token, and a Layout or the lengths.",
              [](const Tensor& values, const Layout& layout) { return Ragged(values, layout); });
  ragged.property("values(self)", "A row for each token of each sequence.",
                  [](const Ragged& x) { return x.values(); });
  ragged.property("layout(self)", "Which rows belong to which sequence.",
                  [](const Ragged& x) { return x.layout(); });
  ragged.def("with_values(self, values)", "The same sequences with other rows.",
             [](const Ragged& x, const Tensor& values) { return x.with(values); });
  ragged.def("take(self, sequences)", "The batch of the sequences at these indices.", take_sequences);
  ragged.def("tolist(self) -> list[typing.Any]", "A list for each sequence.",
             [](const Ragged& x) -> nb::object {
               nb::list all;
               for (int64_t i = 0; i < x.layout().sequences(); ++i) all.append(to_list(sequence_at(x, i)));
               return all;
             });
  ragged.def("__len__(self)", "", [](const Ragged& x) { return x.layout().sequences(); });
  ragged.def("__getitem__(self, index)", "The rows of one sequence.", sequence_at);
  ragged.def("__iter__(self) -> collections.abc.Iterator[plait._core.Tensor]", "", [](const Ragged& x) {
    return imported("builtins", "map")(to_python(x).attr("__getitem__"),
                                       imported("builtins", "range")(x.layout().sequences()));
  });
  for (const bool reflected : {false, true}) {
    define_arithmetic(ragged, "add", add, reflected);
    define_arithmetic(ragged, "sub", subtract, reflected);
    define_arithmetic(ragged, "mul", multiply, reflected);
    define_arithmetic(ragged, "truediv", divide, reflected);
  }
  ragged.handle().attr("__array_priority__") = 1000;
  ragged.def("__repr__(self) -> str", "", [](const Ragged& x) -> nb::object {
    const nb::object values = nb::repr(to_python(x.values())).attr("replace")("\n", "\n       ");
    return nb::str("Ragged({}, {})").format(values, describe_layout(x.layout()));
  });
  ragged.def("__reduce__(self)", "", [](const Ragged& x) -> nb::object {
    return nb::make_tuple(nb::type<Ragged>(), to_python(std::tuple(x.values(), x.layout())));
  });
}

}  // namespace plait::python
